"""Look-ups: the model asks for a folded passage with a tool that it already has, and gets it as that call's result.

`methods` says how a model can ask, `calls` finds the look-ups in a history, `query` reads what each asks for, and
`answer_text` writes its answer. `answers` puts those into a checkpoint, and `outcomes` reads them back for the reports.
An answer depends only on the history before its call and on its size, so every replica writes the same one, with or
without the store.
"""
