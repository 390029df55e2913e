"""Recorded conversations, read from the files and folders in which people have them."""

from foldline.evaluation.recordings.recording import Recording

__all__ = ["Recording"]
