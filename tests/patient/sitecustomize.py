"""Loaded by each process of a Foldline that a test launches, to which it does what the `patient` fixture does."""

from foldline.store import circuit_breaker
from foldline.upstream.limits import windows

circuit_breaker.PATIENCE = windows.LONGEST_WAIT = 30
