"""The fixed wording of the note, apart from the sections' headings. A small note has the short preface."""

PREFACE = (
    "This is a record of earlier turns, which were left out to save room. It is history, not a new request: do not "
    "redo finished work, and carry on from the messages after it. #12 is a message's number, and […] or … marks a "
    "cut. Files and data are intact, and a call that only reads can be repeated to see its result again."
)
SHORT_PREFACE = "History left out to save room, not a new request. Sources are intact; lookups can be repeated."

NOTE = "past_turns"  # the tag around the whole note
GAP = " […] "

LABEL = "[#{number} {who}] "
FOUND_IN = "{who}, in the result of {call}"
LIVE = "{who}, the latest request"
INSTRUCTION, PROTECTED = "instruction", "reference"
PINNED = "[pinned above]"
ATTACHED = "[attachment left out]"
TOO_LARGE = "Left out, as too large for the window. If you need it, say so, and do not guess at its text."
UNQUOTED = "[{count} more of the user's messages, from #{first} to #{last}, are left out, and may overrule the above]"
UNLISTED = "[left out: {numbers}]"

CHANGED = "Files changed:"
TODOS = "To-do list:"
CALLS = "Calls, oldest first:"
READ = "Files read:"
MORE = "(and {count} more)"
SUCCEEDED, FAILED, NO_MATCH = "ok, no output", "FAILED", "no match"
RETRIED = "(it worked later, at #{number})"
SIMILAR_WORKED = "(a similar call worked later, at #{number})"
EDITED_SINCE = "(files were changed after it)"

SOURCE = "## {path} ({numbers})"
SKIPPED = "…"
ELSEWHERE = "elsewhere"
