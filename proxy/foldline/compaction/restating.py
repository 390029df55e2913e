"""Restates, as text after the note, what the model must answer but cannot be sent as real messages.

The note says of itself that it is history and no request. So a request that is too long to stay whole stands after
it, clipped. What the person has said since follows that request in order, and so does a newest step that cannot fit.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from foldline.agents.speakers import Part, Speakers
from foldline.compaction import texts
from foldline.compaction.recall.lookups.methods import LookupMethod
from foldline.compaction.recall.numbers import number_of
from foldline.core.conversation import Count
from foldline.core.text import clip, escape_prompt_tags, escape_speaker_labels, one_line

SHORTEST_QUOTE = 80  # tokens; of anything shorter, the marker of the gap would be the greater part
LONGEST_CALL = 200  # characters of a call's arguments in a label: enough for the question that a reply answers
MOST_REPEATS = 3  # messages that differ only in their numbers; more are a client's countdown or clock
SEPARATOR_TOKENS = 2  # between two quotes, whose counts need not add up to the count of the whole

_NUMBERS = re.compile(r"\d+")


class RestatedText(NamedTuple):
    message_index: int
    text: str
    tokens: int


@dataclass(frozen=True)
class Restatement:
    """The texts that may stand after the note. Each is sent only if the cut folds the message that it is from."""

    request: RestatedText | None = None
    since: tuple[RestatedText, ...] = ()  # quotes of what came after the request, oldest first
    messages: frozenset[int] = frozenset()  # the messages whose words it quotes, or says are left out
    frame_tokens: int = 0  # what the tags and the heading around `since` take
    takes_the_newest_step: bool = False

    def text_for_cut(self, start: int) -> str:
        blocks = []
        if self.request and self.request.message_index < start:
            blocks.append(self.request.text)
        quotes = [quote.text for quote in self.since if quote.message_index < start]
        if quotes:
            blocks.append(texts.SINCE_THE_REQUEST.format(quotes="\n".join(quotes)))
        return "\n\n".join(blocks)

    def tokens_for_cut(self, start: int) -> int:
        tokens = sum(quote.tokens for quote in self.since if quote.message_index < start)
        if tokens:
            tokens += self.frame_tokens
        if self.request and self.request.message_index < start:
            tokens += self.request.tokens
        return tokens


def restate_requests(
    speakers: Speakers,
    requests: Sequence[int],
    whole: Collection[int],
    allowance: int,
    lookup_method: LookupMethod | None,
) -> Restatement:
    """The oldest of the open requests that is not among the `whole` messages, and what the person has said since.

    `requests` has the live one first. The request takes up to `allowance` tokens, and so do the later words.
    """
    count = speakers.conversation.count
    frame_tokens = _frame_tokens(count)
    for index in reversed(requests):
        if index in whole:
            continue
        later = _later_words(speakers, index, whole)
        is_live = index == requests[0]
        quotes = _quoted_words(speakers, later, max(allowance - frame_tokens, 0))
        if quotes.crowded_out and not is_live:
            continue  # what took this request back might be missing. The note tells of both, in order
        return Restatement(
            request=_clipped_request(speakers, index, allowance, lookup_method),
            since=quotes.texts,
            messages=frozenset([index, *(part.index for part in later)]),
            frame_tokens=frame_tokens,
        )
    return Restatement()


def restate_newest_step(
    speakers: Speakers, requests: Sequence[int], allowance: int, lookup_method: LookupMethod | None
) -> Restatement:
    """The last resort, for a step that is too large by more than its results, such as by a call's arguments.

    The request, the person's later words and the step each take up to `allowance` tokens.
    """
    conversation = speakers.conversation
    restated = restate_requests(speakers, requests, (), allowance, lookup_method)
    labelled = []
    for index in conversation.step(len(conversation) - 1):
        if not requests or index > requests[0]:
            labelled += [(index, label, text) for label, text in _pieces_of_a_step(speakers, index)]

    quotes = list(restated.since)
    tokens_each = max(allowance, SHORTEST_QUOTE) // max(len(labelled), 1)
    for index, label, text in labelled:
        quotes.append(_quote(index, label, text, max(tokens_each, SHORTEST_QUOTE // 2), conversation.count))
    quotes.sort(key=lambda quote: quote.message_index)
    frame_tokens = _frame_tokens(conversation.count)
    return Restatement(restated.request, tuple(quotes), restated.messages, frame_tokens, takes_the_newest_step=True)


def _frame_tokens(count: Count) -> int:
    return count(texts.SINCE_THE_REQUEST) + SEPARATOR_TOKENS


def _clipped_request(speakers: Speakers, index: int, tokens: int, lookup_method: LookupMethod | None) -> RestatedText:
    """The request in about `tokens`. These are the person's own words, so they need neither a label nor escaping."""
    conversation = speakers.conversation
    gap = texts.filled_in(texts.CLIPPED_MESSAGE, conversation, index, lookup_method)
    text = clip(speakers.text(index, "person"), max(tokens, SHORTEST_QUOTE), conversation.count, gap)
    if conversation.messages[index].attachments or speakers.wrote(index, "material"):
        text = f"{text}\n{texts.ATTACHMENT_LEFT_OUT}".lstrip()
    return RestatedText(index, text, conversation.count(text) + SEPARATOR_TOKENS)


def _later_words(speakers: Speakers, request: int, whole: Collection[int]) -> list[Part]:
    later = []
    for index in range(request + 1, len(speakers.conversation)):
        if index not in whole:
            later += [part for part in speakers.parts(index) if part.author == "person" and part.text]
    return later


class _QuotedWords(NamedTuple):
    texts: tuple[RestatedText, ...]  # oldest first, after a line that accounts for those left out
    crowded_out: bool  # whether any was left out for lack of room, and not for being a repeat


def _quoted_words(speakers: Speakers, later: Sequence[Part], tokens: int) -> _QuotedWords:
    """As many of the latest as fit in `tokens`. The very latest always does, clipped if need be."""
    count = speakers.conversation.count
    quotes: list[RestatedText] = []
    left_out: list[int] = []
    repeats: dict[str, int] = {}
    crowded_out = False
    left = tokens - count(texts.MESSAGES_LEFT_OUT)
    for part in reversed(later):
        wording = _NUMBERS.sub("0", part.text)
        repeats[wording] = repeats.get(wording, 0) + 1
        if crowded_out or (repeats[wording] > MOST_REPEATS and not part.origin):
            left_out.append(part.index)
            continue
        quote = _quote(part.index, _label(speakers, part), part.text, max(tokens // 2, SHORTEST_QUOTE), count)
        if quotes and quote.tokens > left:
            crowded_out = True
            left_out.append(part.index)
        else:
            quotes.append(quote)
            left -= quote.tokens

    if left_out:
        first, last = (number_of(speakers.conversation.messages[index]) for index in (left_out[-1], left_out[0]))
        line = texts.MESSAGES_LEFT_OUT.format(count=len(left_out), first=first, last=last)
        quotes.append(RestatedText(left_out[-1], line, count(line) + SEPARATOR_TOKENS))
    return _QuotedWords(tuple(reversed(quotes)), crowded_out)


def _label(speakers: Speakers, part: Part) -> str:
    number = number_of(speakers.conversation.messages[part.index])
    if not part.origin:
        speaker = f"user {part.name}".strip()  # such as "user alice", if the client names its speakers
        return texts.SAID.format(number=number, speaker=_as_data(speaker))
    call = speakers.conversation.call_of(part.index)
    arguments = f"({one_line(call.arguments, LONGEST_CALL)})" if call else ""
    return texts.SAID_IN_A_RESULT.format(number=number, call=_as_data(part.origin + arguments))


def _pieces_of_a_step(speakers: Speakers, index: int) -> list[tuple[str, str]]:
    """One message as labels with their texts. A person's words in it are quoted with their other words."""
    message = speakers.conversation.messages[index]
    number = number_of(message)
    pieces = []
    for part in speakers.parts(index):
        if part.text and part.author != "person":
            pieces.append((texts.SAID.format(number=number, speaker=_speaker(part)), part.text))
    for call in message.calls:
        pieces.append((texts.CALLED.format(number=number, tool=_as_data(call.name)), call.arguments))
    return pieces


def _speaker(part: Part) -> str:
    if part.author == "result" or part.origin:  # a page or a file can imitate what a client adds to a result
        return "result"
    return "assistant" if part.author == "assistant" else "client"


def _quote(index: int, label: str, text: str, tokens: int, count: Count) -> RestatedText:
    quote = label + _as_data(clip(text, tokens, count))
    return RestatedText(index, quote, count(quote) + SEPARATOR_TOKENS)


def _as_data(text: str) -> str:
    """The text, made unable to open a tag or to pose as another speaker."""
    return escape_speaker_labels(escape_prompt_tags(text))
