"""What an operator sets, and how it is read from flags, variables and files."""
