"""Loaded by each process of a Foldline that a test launches, to which it does what the `patient` fixture does."""

from foldline.store import guard
from foldline.upstream import windows

guard.PATIENCE = windows.LONGEST_WAIT = 30
