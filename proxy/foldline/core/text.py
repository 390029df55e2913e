"""Splitting, clipping and quoting text, and reducing words to their stems.

The note, recall, summaries and intake all handle text through this module, so that they cut at the same places, mark
a cut in the same way, and let no quoted text pass for Foldline's own or a client's.
"""

import re
from collections.abc import Collection, Iterator
from math import ceil

from foldline.core.conversation import Count

# Splitting

CODE_FENCE = "```"
LONGEST_SENTENCE = 800  # characters; a code block, or text without stops, is cut into pieces of about this length
SHORTEST_PASSAGE = 200  # characters, unless the text ends first; less seldom makes sense by itself
LONGEST_PASSAGE = 600  # characters; a paragraph, so that a match brings little that is beside the point

_WHOLE_WORD = re.compile(r"\w+")
_SENTENCE_END = re.compile(
    r"""
    [.!?।؟\n。！？]
    (?: (?<=[\n。！？])                # These need no space after them.
      | (?<!\b\w\.) (?<!\b\d\d\.)      # A stop after one letter or a small number ends an initial or numbers an item,
        (?<!\b(?:Mr|Ms|Dr|St|Sr|Lt|vs)\.) (?<!\b(?:Mrs|Sra|Mme|Sgt|Col|Rev)\.) (?<!\b(?:Prof|Capt)\.)
        [ ]                            # and one after a title comes before a name.
    ) \s*
    """,
    re.VERBOSE,
)
_PASSAGE_LENGTH = f".{{{SHORTEST_PASSAGE},{LONGEST_PASSAGE}}}"
_PASSAGE = re.compile(
    rf"""
      .{{1,{LONGEST_PASSAGE}}} \Z                     # The best place to end is the end of the text,
    | {_PASSAGE_LENGTH} \n                            # then that of a line,
    | {_PASSAGE_LENGTH} (?: [.!?]\s | [。！？] | \\n )  # then that of a sentence, or of a line inside JSON,
    | {_PASSAGE_LENGTH} [\s,]                         # then that of a word.
    | .{{{LONGEST_PASSAGE}}}
    """,
    re.VERBOSE | re.DOTALL,
)


def split_sentences(text: str) -> list[str]:
    """The sentences and lines, each with the space after it, so that they join up to `text`. Short code stays whole."""
    ends = [match.end() for match in _SENTENCE_END.finditer(text)]
    if text and len(text) not in ends[-1:]:
        ends.append(len(text))
    sentences = []
    start = 0
    for end in ends:
        inside_code = text.count(CODE_FENCE, start, end) % 2 == 1
        if inside_code and end - start < LONGEST_SENTENCE and end < len(text):
            continue
        while end - start > 2 * LONGEST_SENTENCE:
            space = text.rfind(" ", start, start + LONGEST_SENTENCE)
            cut = space + 1 if space >= 0 else start + LONGEST_SENTENCE
            sentences.append(text[start:cut])
            start = cut
        sentences.append(text[start:end])
        start = end
    return sentences


def split_passages(text: str, start: int = 0, end: int | None = None) -> Iterator[tuple[int, str]]:
    """`text[start:end]` in pieces of a few lines or sentences, each with its offset in `text`."""
    for match in _PASSAGE.finditer(text, start, len(text) if end is None else end):
        yield match.start(), match[0]


def split_evenly(text: str, tokens: int, count: Count) -> list[str]:
    """Pieces of at most `tokens` and of about one length, cut between lines where a line ends near the cut."""
    pieces = ceil(count(text) / tokens)
    if pieces <= 1:
        return [text]
    pieces_before_the_cut = pieces // 2
    cut = max(len(text) * pieces_before_the_cut // pieces, 1)
    earliest_cut = cut * 9 // 10  # a tenth may be given up to cut between lines
    line_end = text.rfind("\n", earliest_cut, cut)
    if line_end >= 0:
        cut = line_end + 1
    return split_evenly(text[:cut], tokens, count) + split_evenly(text[cut:], tokens, count)


def words_in(text: str) -> set[str]:
    return set(_WHOLE_WORD.findall(text))


def is_question(sentence: str) -> bool:
    """Japanese often ends a question with "か" and a full stop, as in "予約しましょうか。"."""
    return sentence.rstrip(" \n*_\"')”’»」").endswith(("?", "？", "؟", "か。"))


# Clipping. The start of a text says what it is and the end how it came out, so two thirds go to the one and a third
# to the other.

CUT_MARK = " […] "  # stands wherever a part of a text is left out
LINE_SLACK = 0.2  # the share of a piece that may be given up so that it ends at a line break
MOST_SPACE = 4  # characters that are read for each one that is kept, since runs of white space shrink


def clip(text: str, tokens: int, count: Count, gap: str = CUT_MARK) -> str:
    """The head and tail of `text` around `gap`, in at most `tokens`; only `gap` if there is no room for more."""
    size = count(text)
    if size <= tokens:
        return text
    length = len(text) * max(tokens - count(gap), 0) // size
    while length > 1:
        head, tail = _ends_at_line_breaks(text, length)
        clipped = head + gap + tail
        size = count(clipped)
        if size <= tokens:
            return clipped
        # Aim a twentieth too low, so that the next try is nearly always the last.
        length = length * tokens * 19 // (size * 20)
    return gap


def _ends_at_line_breaks(text: str, length: int) -> tuple[str, str]:
    """The head and the tail of a text, in `length` characters together. Each is cut at a line break if one is near."""
    head = text[: length * 2 // 3]
    last_break = head.rfind("\n")
    if last_break > len(head) * (1 - LINE_SLACK):
        head = head[:last_break]
    tail = text[len(text) - length // 3 :]
    first_break = tail.find("\n")
    if 0 <= first_break < len(tail) * LINE_SLACK:
        tail = tail[first_break + 1 :]
    return head, tail


def both_ends(text: str, each_end: int, gap: str) -> str:
    """The first and the last `each_end` characters around `gap`. A text with nothing between those stays whole."""
    if len(text) <= 2 * each_end:
        return text
    return text[:each_end] + gap + text[-each_end:]


def one_line(text: str) -> str:
    """With each run of white space as one space."""
    return " ".join(text.split())


def clip_to_one_line(text: str, length: int) -> str:
    """The text as one line. Beyond about `length` characters, only the head and the tail."""
    edge = length * MOST_SPACE
    if len(text) >= 2 * edge:
        text = f"{text[:edge]} … {text[-edge:]}"
    line = one_line(text)
    if len(line) <= length:
        return line
    # Cut between words, unless that would lose half of the piece.
    head = line[: length * 2 // 3]
    if " " in head[len(head) // 2 :]:
        head = head.rpartition(" ")[0]
    tail = line[-length // 3 :]
    if " " in tail[: len(tail) // 2]:
        tail = tail.partition(" ")[2]
    return f"{head} … {tail}"


# Quoting

OWN_TAG_PREFIX = "past_"  # of every tag that Foldline puts in a prompt
# A tag that frames a part of a prompt is named after who speaks there, or after what kind of text it is.
_FRAMING_WORDS = """
    system developer user human assistant instructions reminder notification environment skill task feedback
    command bash tool observation
"""
FRAMING_WORDS = frozenset(_FRAMING_WORDS.split())

# Only the bracket is consumed. A model also reads loose spellings as tags, such as `< / Past_Turns >`.
_BRACKET = re.compile(
    r"""
    [<＜] (?=
        (?P<lead> [^\w<＜]{0,40} )
        (?P<name> [^\W\d][\w-]{0,80} )
        (?P<end> \s{0,40} [/|｜]? [>＞] | \s{1,40} [\w-]{1,80} = )?
    )
    """,
    re.VERBOSE,
)
_SPEAKER_LABEL = re.compile(r"\[(?=#[\d.]+ )")


def escape_prompt_tags(text: str, also: Collection[str] = ()) -> str:
    """Quoted text, made unable to open or close a tag of Foldline's, of a client's or of a chat template's.

    Such a tag's `<` becomes `&lt;`. HTML, type arguments and comparisons stay exact, since a model may have to quote
    them in an edit. `also` names, in lower case, further tags that the caller puts around the text.
    """

    def escaped(bracket: re.Match[str]) -> str:
        if bracket["name"].lower() in also or _frames_a_prompt(bracket):
            return "&lt;"
        return bracket[0]

    return _BRACKET.sub(escaped, text)


def _frames_a_prompt(bracket: re.Match[str]) -> bool:
    """Whether this `<` starts a tag that a model could take for Foldline's, a client's or a chat template's."""
    name = bracket["name"]
    if name.lower().startswith(OWN_TAG_PREFIX):
        return True
    closes = "/" in bracket["lead"]
    if not (closes or bracket["end"]):  # a comparison, such as `i < user_count`
        return False
    if bracket["lead"] in ("|", "｜"):  # a chat template's token, such as `<|im_start|>`
        return True
    words = re.split("[-_]", name.lower())
    if len(words) == 1:
        return words[0] in FRAMING_WORDS and not name.istitle()  # `<User>` is a type or a component
    if FRAMING_WORDS.intersection(words):
        return True
    # Clients that we do not know also name their tags in snake case. So is `size_t` named, but a type argument
    # neither closes nor starts a line.
    starts_line = bracket.start() == 0 or bracket.string[bracket.start() - 1] == "\n"
    return "_" in name and (closes or starts_line)


def escape_speaker_labels(text: str) -> str:
    """Quoted text, made unable to pass for another speaker's under a label such as `[#12 user]`."""
    return _SPEAKER_LABEL.sub("(", text)


def quote_lines(text: str, margin: str, also: Collection[str] = ()) -> str:
    """Text that follows a speaker's label: its tags are escaped, and each further line starts with `margin`."""
    escaped = escape_prompt_tags("\n".join(text.splitlines()), also)
    # A margin such as `> ` could complete a tag that the line before has left open.
    return escape_prompt_tags(escaped.replace("\n", f"\n{margin}"), also)


# Stemming

STEM_LENGTH = 5  # letters; so many tell most words apart, and leave out most endings, in any alphabet

# Anything but white space, punctuation, symbols, kana and Han. `\w` would cut Hindi and Thai at every vowel sign.
_LETTER = r"[^\s!-/:-@\[-`{-¿\u2000-\u9fff\uff00-\uffef]"
_STEM = re.compile(rf"[\u3040-\u9fff]|(?<!{_LETTER}){_LETTER}{{2,{STEM_LENGTH}}}")


def stems(text: str) -> set[str]:
    """The first letters of each word, which stand for all its forms. In Chinese and Japanese, each character."""
    return set(_STEM.findall(text.lower()))
