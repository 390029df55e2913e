"""Restates, as text after the note, what the model must answer but cannot be sent as real messages.

The note says of itself that it is history and no request. So a request that is too long to stay whole stands after
it, clipped. What the person has said since follows that request in order, and so does a newest step that cannot fit.

`held.py` calls this once it knows which messages stay whole. Requests and messages are given as indices.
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
from foldline.core.text import clip, clip_to_one_line, escape_prompt_tags, escape_speaker_labels

SHORTEST_QUOTE = 80  # tokens; in a shorter quote, the words that mark the cut would be the greater part
SHORTEST_QUOTE_IN_A_STEP = SHORTEST_QUOTE // 2  # tokens for each text or call of the newest step, however many it has
LONGEST_CALL = 200  # characters of a call's arguments in a label: enough for the question that a reply answers
# How many are quoted of the messages that differ only in their numbers, such as a timer's "It is 09:30."
MOST_REPEATS = 3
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
    messages: frozenset[int] = frozenset()  # the request and the person's later messages, which the note need not quote
    frame_tokens: int = 0  # what the tags and the heading around `since` take
    takes_the_newest_step: bool = False  # `since` quotes the newest step too, so the cut may fold that step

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
    held_whole: Collection[int],
    allowance: int,
    lookup_method: LookupMethod | None,
) -> Restatement:
    """The oldest of the open requests that is not held whole, and what the person has said since. Empty if none.

    `requests` are the open requests, newest first. The request takes up to `allowance` tokens, and so do the later
    words.
    """
    count = speakers.conversation.count
    frame_tokens = _frame_tokens(count)
    for index in reversed(requests):
        if index in held_whole:
            continue
        later_words = _later_words(speakers, index, held_whole)
        is_live = index == requests[0]
        quotes = _quoted_words(speakers, later_words, max(allowance - frame_tokens, 0))
        if quotes.crowded_out and not is_live:
            # A message that found no room may have withdrawn this request, which would then seem to stand. So the
            # request is left to the note, where it comes before the later messages.
            continue
        return Restatement(
            request=_clipped_request(speakers, index, allowance, lookup_method),
            since=quotes.texts,
            messages=frozenset([index, *(part.index for part in later_words)]),
            frame_tokens=frame_tokens,
        )
    return Restatement()


def restate_newest_step(
    speakers: Speakers, requests: Sequence[int], allowance: int, lookup_method: LookupMethod | None
) -> Restatement:
    """The last resort, for a step that cannot fit even with its results clipped, as when a call's arguments are long.

    The request, the person's later words and the step each take up to `allowance` tokens.
    """
    conversation = speakers.conversation
    restated = restate_requests(speakers, requests, held_whole=(), allowance=allowance, lookup_method=lookup_method)
    labelled = []
    for index in conversation.step(len(conversation) - 1):
        follows_the_live_request = not requests or index > requests[0]
        if follows_the_live_request:
            for label, text in _labelled_texts(speakers, index):
                labelled.append((index, label, text))

    quotes = list(restated.since)
    tokens_each = max(allowance, SHORTEST_QUOTE) // max(len(labelled), 1)
    for index, label, text in labelled:
        quotes.append(_quote(index, label, text, max(tokens_each, SHORTEST_QUOTE_IN_A_STEP), conversation.count))
    quotes.sort(key=lambda quote: quote.message_index)
    frame_tokens = _frame_tokens(conversation.count)
    return Restatement(restated.request, tuple(quotes), restated.messages, frame_tokens, takes_the_newest_step=True)


def _frame_tokens(count: Count) -> int:
    """The size of the frame around the quotes: "<past_since> Since the request above, oldest first..."."""
    return count(texts.SINCE_THE_REQUEST) + SEPARATOR_TOKENS


def _clipped_request(speakers: Speakers, index: int, tokens: int, lookup_method: LookupMethod | None) -> RestatedText:
    """The request in about `tokens`. These are the person's own words, so they need neither a label nor escaping."""
    conversation = speakers.conversation
    # "[The middle of this message (#12) was left out to save room.]", with how to look it up if the model can.
    cut_notice = texts.filled_in(texts.CLIPPED_MESSAGE, conversation, index, lookup_method)
    text = clip(speakers.text(index, "person"), max(tokens, SHORTEST_QUOTE), conversation.count, cut_notice)
    if conversation.messages[index].attachments or speakers.wrote(index, "material"):
        text = f"{text}\n{texts.ATTACHMENT_LEFT_OUT}".lstrip()
    return RestatedText(index, text, conversation.count(text) + SEPARATOR_TOKENS)


def _later_words(speakers: Speakers, request: int, held_whole: Collection[int]) -> list[Part]:
    """What the person has said after the request, oldest first, apart from the messages that are held whole."""
    later = []
    for index in range(request + 1, len(speakers.conversation)):
        if index not in held_whole:
            later += [part for part in speakers.parts(index) if part.author == "person" and part.text]
    return later


class _QuotedWords(NamedTuple):
    texts: tuple[RestatedText, ...]  # oldest first, after a line that accounts for those left out
    crowded_out: bool  # whether any was left out for lack of room, and not for being a repeat


def _quoted_words(speakers: Speakers, later_words: Sequence[Part], tokens: int) -> _QuotedWords:
    """Quotes as many of the latest words as fit in `tokens`. The very latest are always quoted, clipped if need be."""
    count = speakers.conversation.count
    quotes: list[RestatedText] = []
    left_out: list[int] = []
    repeats: dict[str, int] = {}
    crowded_out = False
    tokens_left = tokens - count(texts.MESSAGES_LEFT_OUT)
    tokens_per_quote = max(tokens // 2, SHORTEST_QUOTE)  # half, so that one long message leaves room for others
    for part in reversed(later_words):
        wording = _NUMBERS.sub("0", part.text)
        repeats[wording] = repeats.get(wording, 0) + 1
        # A reply inside a result answers its own call, so the same "Yes" again is no repeat.
        is_repeat = repeats[wording] > MOST_REPEATS and not part.origin
        if crowded_out or is_repeat:
            left_out.append(part.index)
            continue
        quote = _quote(part.index, _label(speakers, part), part.text, tokens_per_quote, count)
        if quotes and quote.tokens > tokens_left:
            crowded_out = True
            left_out.append(part.index)
        else:
            quotes.append(quote)
            tokens_left -= quote.tokens

    if left_out:
        first, last = (number_of(speakers.conversation.messages[index]) for index in (left_out[-1], left_out[0]))
        line = texts.MESSAGES_LEFT_OUT.format(count=len(left_out), first=first, last=last)
        quotes.append(RestatedText(left_out[-1], line, count(line) + SEPARATOR_TOKENS))
    return _QuotedWords(tuple(reversed(quotes)), crowded_out)


def _label(speakers: Speakers, part: Part) -> str:
    """The label for a person's words: `[#12 user] `, or `[#12 user, in the result of ask_user(...)] `."""
    number = number_of(speakers.conversation.messages[part.index])
    if not part.origin:
        speaker = f"user {part.name}".strip()  # such as "user alice", if the client names its speakers
        return texts.SAID.format(number=number, speaker=_escaped(speaker))
    call = speakers.conversation.call_of(part.index)
    arguments = f"({clip_to_one_line(call.arguments, LONGEST_CALL)})" if call else ""
    return texts.SAID_IN_A_RESULT.format(number=number, call=_escaped(part.origin + arguments))


def _labelled_texts(speakers: Speakers, index: int) -> list[tuple[str, str]]:
    """A label and a text for each part and call of a message, except the person's words: `_later_words` has those."""
    message = speakers.conversation.messages[index]
    number = number_of(message)
    pieces = []
    for part in speakers.parts(index):
        if part.text and part.author != "person":
            pieces.append((texts.SAID.format(number=number, speaker=_speaker(part)), part.text))
    for call in message.calls:
        pieces.append((texts.CALLED.format(number=number, tool=_escaped(call.name)), call.arguments))
    return pieces


def _speaker(part: Part) -> str:
    # A part with an `origin` looks like the client's but was found inside a result, where a page could have forged it.
    if part.author == "result" or part.origin:
        return "result"
    return "assistant" if part.author == "assistant" else "client"


def _quote(index: int, label: str, text: str, tokens: int, count: Count) -> RestatedText:
    quote = label + _escaped(clip(text, tokens, count))
    return RestatedText(index, quote, count(quote) + SEPARATOR_TOKENS)


def _escaped(text: str) -> str:
    """The text, made unable to open a tag or to pose as another speaker."""
    return escape_speaker_labels(escape_prompt_tags(text))
