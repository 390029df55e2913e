"""What the gateway keeps in the store."""
