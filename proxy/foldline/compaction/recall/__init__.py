"""Bringing back what the prompt no longer holds, from the history that the client sends.

There are two ways in. `question` quotes passages ahead of a person's new message that matches them, and `lookups`
answers a call that the model makes itself. Both cut the history into `passages`, order them by `ranking`, and write a
`quotation`. Neither changes a message that has already been forwarded.
"""
