"""Brings back text that the prompt no longer holds, from the history that the client sends.

There are two ways in. `question` quotes the passages that match a person's new message, ahead of that message. They get
the more room, the surer `strength` is that the message asks about lost text. `lookups` answers a call that the model
makes itself. Both take these steps:

1. `passages` cuts the history into passages.
2. `terms` turns what is asked into search terms, each with its `word_forms`. For a person's message, `vectors` can also
   search by meaning.
3. `ranking` orders the passages that match, and `companions` adds those without which the best match would mislead,
   such as a later mention of the same name. For a person's message, `subjects` also finds what that match is about.
4. `quotation` writes the best ones out. `numbers` gives each its message's number, and `passage_context` its date and
   heading.

Neither way changes a message that has already been forwarded.
"""
