"""The words of a summary: what a model is asked, and how its answer joins the summary so far.

`gateway/side/summariser.py` makes the calls. It asks either at the end of the prompt that was just forwarded, which the
provider has in its cache, or with the messages written out as a transcript.

forms         the two forms of summary, which of them suits a conversation, and how many tokens it may take
asking        writes the instruction for the model
transcripts   writes messages out for a model that does not have them in its cache
merging       reads the model's answer, and adds it to the summary so far
"""
