"""Calls that Foldline makes by itself: summaries and delegated reading."""
