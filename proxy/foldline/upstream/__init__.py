"""Providers: reaching them, finding their windows and reading their errors."""
