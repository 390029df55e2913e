"""What the gateway keeps in the store. `state.py` is the way in: it loads before a plan, and commits after it."""
