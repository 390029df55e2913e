"""Foldline is run, not imported: its interface is the `foldline` command and HTTP. Every module here is private."""
