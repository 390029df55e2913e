"""What Foldline did and what it saved. No request waits for any of it.

The gateway sends `events` to the `recorder`, which works out their sums (`counting`) and writes them to the store in
batches (`storing`). The `reader` answers the admin API with `views`, which it builds from the store (`reading`).
`erasing` deletes all that is stored about a conversation, the gateway's own records included.
"""
