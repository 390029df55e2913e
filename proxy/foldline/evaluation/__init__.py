"""Measuring compaction on recorded conversations."""
