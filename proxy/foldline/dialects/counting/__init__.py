"""The tokens of what is not plain text: media, tool definitions and calls."""
