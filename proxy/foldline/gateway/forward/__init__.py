"""Sending a request upstream, and passing the answer back."""
