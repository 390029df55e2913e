"""What Foldline did and what it saved. No request waits for any of it.

Writing: the gateway sends `events`. `accounts` turns each into `sums`, `rows` into a conversation's rows, and
`recorder` stores a `batch` of them in `tables`. `prompts` copies the notes.
Reading: `reader` answers with `views`, from `totals`, `listing`, `turns` and `happenings`.
Money: `costs` prices a call, and `alternatives` works out what a `baseline` would have used in its place.
"""
