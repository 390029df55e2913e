"""Look-ups: the model asks for a folded passage with a tool that it already has, and gets it as that call's result.

`ways` says how an agent can ask, `calls` finds the look-ups in a history, `query` reads one, and `answers` writes the
results. An answer depends only on the history before its call and on its size, so every replica writes the same one,
with or without the store.
"""
