"""Deciding what the model is sent. Nothing in this package reads a store, a network or a clock."""
