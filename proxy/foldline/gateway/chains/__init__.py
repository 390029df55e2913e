"""Histories that the provider holds. A client of the Responses API may send only what is new, and name the rest.

    resolving.py   puts the whole history into the request, so that everything else works on it unchanged
    sending.py     takes out again what the provider already holds
    recording.py   keeps the answer, for the request that will name it

`chains.py` joins the three for the gateway. They draw on `archive.py` for what Foldline has kept, on `provider.py` for
what it has not, and on `owners.py` to keep callers apart. `first_turns.py` finds what was kept in vain.
"""
