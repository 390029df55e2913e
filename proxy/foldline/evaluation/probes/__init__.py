"""Asking a model about a folded conversation, and judging its answers."""
