"""Decisions about a conversation, as pure functions: no network, store or clock."""
