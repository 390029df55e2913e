"""The fixed wording of the note, apart from the sections' headings. A small note has the short preface."""

PREFACE = (
    "This is a record of earlier turns, which were left out to save room. It is history, not a new request: do not "
    "redo finished work, and carry on from the messages after it. Files and data are intact, and a call that only "
    "reads can be repeated to see its result again."
)
SHORT_PREFACE = "History left out to save room, not a new request. Sources are intact; lookups can be repeated."

NOTE = "past_turns"  # the tag around the whole note

GAP = " […] "
SAID = "[user {number}] {text}"
STILL_OPEN = "[user {number}, the latest request] {text}"
REPLIED = "[user {number}, in answer to {call}] {text}"
ANSWERED = "  [assistant answered] {text}"
PINNED = "[pinned above]"
ATTACHED = "[with an attachment]"

TODOS = "To-do list:"
CHANGED = "Files changed:"
READ = "Files read:"
CALLS = "Commands and calls, latest last:"
ERRORS = "First and latest errors:"
MORE = "(and {number} more)"
SUCCEEDED, FAILED, NO_MATCH = "ok", "FAILED", "no match"
RESOLVED = "(succeeded later)"

SOURCE = "## {name}"
SKIPPED = "…"
WRITTEN_LATER = "… and a later edit wrote:"
OWN_WORDS = "the assistant's answers"
OUTPUT = "commands and their output"
CONVERSATION = "the conversation"
ELSEWHERE = "elsewhere"
RESULT = "earlier results"
