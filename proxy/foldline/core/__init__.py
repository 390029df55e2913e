"""The values that every other package speaks in. Nothing here knows a wire format or a setting."""
