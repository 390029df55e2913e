"""Writes the instruction that asks a model for a summary, or for an addition to the summary so far.

A `SummaryForm` is the kind of summary, for work or for talk. Its `instruction` lists the headings to write under.
"""

from foldline.compaction.summary.forms import SummaryForm
from foldline.config.policy import Policy
from foldline.core.text import escape_prompt_tags, one_line

# A side call shows the model the messages in one of two ways, ahead of the instruction:
# 1. As the conversation's own prompt, which the provider has cached, followed by `PAUSE_THE_TASK`. `MISSED_TURNS` comes
#    next if that prompt lacks messages which no summary has read.
# 2. As a `TRANSCRIPT`.
PAUSE_THE_TASK = (
    "[This message is from the context manager, not the user. Do not go on with the task, and call no tool.]"
)
MISSED_TURNS = "Turns that were removed before they were summarised:\n<transcript>\n{text}\n</transcript>"
TRANSCRIPT = "Part of a conversation, for you to summarise:\n<transcript>\n{text}\n</transcript>"

# The paragraphs that `instruction` puts around a form's own.
SO_FAR = "The summary so far:\n<summary>\n{text}\n</summary>"
SO_FAR_IN_PROMPT = "The summary so far is the one in the record of earlier turns, above."
ADD_TO_SO_FAR = "The summary so far is kept, and yours is added to it. Record only what happened since{which_turn}."
REPLACE_SO_FAR = "Yours replaces the summary so far, so carry over all of it that still matters."
FOCUS = "Dwell on this: {focus}"
LENGTH_LIMIT = "Answer with the summary alone, in at most {words} words."
ENCLOSING_TAGS = ("summary", "transcript")  # those above, which the text inside them must not be able to close

WORDS_PER_TOKEN = 0.6  # English has about 0.75, and bullets and names take the difference
ADDITION_SHARE = 0.5  # of the allowance; an addition gets no more, since the summary so far stays
QUOTED_OF_FIRST_NEW_TURN = 80  # characters from its start, by which the model can tell where to begin


def instruction(
    form: SummaryForm,
    policy: Policy,
    so_far: str,
    allowed_tokens: int,
    *,
    adding: bool,
    first_new_turn: str = "",
    so_far_is_in_prompt: bool = False,
) -> str:
    """The text that asks for a summary or, with `adding`, for an addition to the summary `so_far`.

    `first_new_turn` is the text of the first message that the summary so far has not read. It is empty where the model
    is given a transcript that starts there. A summary that the prompt holds already is not sent a second time.
    """
    paragraphs = []
    if so_far and so_far_is_in_prompt:
        paragraphs.append(SO_FAR_IN_PROMPT)
    elif so_far:
        paragraphs.append(SO_FAR.format(text=escape_prompt_tags(so_far, ENCLOSING_TAGS)))
    paragraphs.append(policy.summary_prompt or form.instruction)

    words = int(allowed_tokens * WORDS_PER_TOKEN)
    if adding:
        words = int(words * ADDITION_SHARE)
        start_of_turn = escape_prompt_tags(one_line(first_new_turn)[:QUOTED_OF_FIRST_NEW_TURN], ENCLOSING_TAGS)
        which_turn = f" the turn that begins {start_of_turn!r}" if start_of_turn else ""
        paragraphs.append(ADD_TO_SO_FAR.format(which_turn=which_turn))
        # The reminder is about one of the form's headings: "Your open threads replace the earlier ones, so list all
        # that are still open". The policy's own prompt need not have that heading.
        if not policy.summary_prompt:
            paragraphs.append(form.reminder)
    elif so_far:
        paragraphs.append(REPLACE_SO_FAR)

    if policy.summary_focus:
        paragraphs.append(FOCUS.format(focus=policy.summary_focus))
    paragraphs.append(LENGTH_LIMIT.format(words=words))
    return "\n\n".join(paragraphs)
