"""What a model reads in place of a result. Each says that the source is intact, or agents take gaps for damage."""

PRUNED = "[This result ({tokens} tokens) was left out to save room. Its source is intact; the call can be repeated.]"
CLIPPED = "\n[The middle of this result was left out to save room. Its source is intact; ask for a smaller part.]\n"
# The least that can open a prompt whose first kept turn is the assistant's.
SHORTEST_NOTE = "[Earlier turns were left out.]"
