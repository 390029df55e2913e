"""Brings back text that the prompt no longer holds, from the history that the client sends.

There are two ways in. `question` quotes passages ahead of a person's new message that matches them, as many as
`strength` finds that message to be worth. `lookups` answers a call that the model makes itself. Both take these steps:

1. `passages` cuts the history into passages.
2. `terms` turns what is asked into search terms. For a person's message, `vectors` can also search by meaning.
3. `ranking` orders the passages that match, and `companions` adds those that the best one needs.
4. `quotation` writes the best ones out. `numbers` gives each its message's number, and `passage_context` its date and
   heading.

Neither way changes a message that has already been forwarded.
"""
