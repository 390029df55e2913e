"""Loaded by each process of a Foldline that a test launches, to which it does what the `patient` fixture does."""

from foldline.gateway.chains import provider, resolving
from foldline.gateway.forward import answers
from foldline.gateway.recall import embeddings
from foldline.store import circuit_breaker
from foldline.upstream.limits import windows

circuit_breaker.PATIENCE = windows.LONGEST_WAIT = provider.LONGEST_PROBE = resolving.LONGEST_FETCH = 30
answers.HOLD_SECONDS = embeddings.PATIENCE = 30
