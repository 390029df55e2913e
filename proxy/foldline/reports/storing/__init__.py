"""The form in which reports are stored, and how events are turned into it."""
