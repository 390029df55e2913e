"""A tool's output in fewer tokens. `slim.py` and `delegation.py` call both public functions, in this order.

`without_formatting` gives what a terminal, a JSON parser or a browser would show, and counts repeated lines.
`clip_keeping_error_lines` leaves out the middle of what is still too long.
"""

import json
import re
from itertools import groupby

from selectolax.lexbor import LexborHTMLParser

from foldline.core.conversation import Count
from foldline.core.text import clip, escape_prompt_tags


def without_formatting(text: str) -> str:
    """The output as a web page's text, as minified JSON, or as a terminal shows it with repeated lines counted."""
    if _is_page(text):
        return _text_of_page(text)
    displayed = _as_displayed(text)
    return _minified_json(displayed) or _with_repeats_counted(displayed)


# Terminals

# The escapes of ECMA-48: a control sequence such as `ESC[31m` for red, a command to the terminal such as
# `ESC]0;title BEL`, a choice of character set such as `ESC(B`, or a two-character escape such as `ESC7`.
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[()][0-B]|[78=>])")
_CURSOR_UP = re.compile(r"\x1b\[(\d{0,3})[AF]")  # `ESC[3A` goes up three rows, and `ESC[A` one
_CURSOR_TO_LINE_START = re.compile(r"\x1b\[[01]?G")  # `ESC[1G`, which does what a carriage return does


def _as_displayed(text: str) -> str:
    """Only the last state of whatever was redrawn, such as a progress bar, and without colours."""
    if "\x1b" not in text and "\r" not in text:
        return text
    screen: list[str] = []
    for line in text.split("\n"):
        rows_up = sum(int(rows or 1) for rows in _CURSOR_UP.findall(line))
        if rows_up:
            del screen[-rows_up:]  # the program is about to draw those rows again
        with_carriage_returns = _CURSOR_TO_LINE_START.sub("\r", line)
        plain = _ESCAPE.sub("", with_carriage_returns)
        states_of_line = plain.rstrip("\r").split("\r")  # as in `10%\r50%\r100%`
        screen.append(states_of_line[-1])
    return "\n".join(screen)


# JSON

_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[^"\s]++')  # a string such as `"a b"`, or a run such as `:[1,`


def _minified_json(text: str) -> str | None:
    """The JSON without its white space. None if the text is not a JSON object or array."""
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        json.loads(text, parse_int=str)  # Python refuses to convert a very long integer
    except (ValueError, RecursionError):
        return None
    # Writing the parsed value out again would respell numbers and drop repeated keys.
    return "".join(_JSON_TOKEN.findall(text))


# Logs

REPEAT_COUNT = "{line}\n[The line above appeared {times} times in a row.]"
REPEAT_COUNT_WITH_TIME = "{line}\n[The line above appeared {times} times in a row, the last at {time}.]"
FEWEST_REPEATS = 3  # lines; two would become a line and a count, which is no fewer
FEWEST_REPEATED_CHARACTERS = 100  # in the lines after the first; the line with the count is about as long

_TIME = re.compile(r"(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d{1,9})?Z?")  # `2024-05-08T13:56:02.120Z`


def _with_repeats_counted(text: str) -> str:
    """Each run of lines that differ at most in their time becomes its first line and a count."""
    lines = []
    for _, group in groupby(text.split("\n"), key=_without_time):
        run = list(group)
        repeated_length = sum(len(line) for line in run[1:])
        if len(run) < FEWEST_REPEATS or repeated_length < FEWEST_REPEATED_CHARACTERS:
            lines += run
            continue
        last_time = _TIME.search(run[-1])
        if last_time:
            lines.append(REPEAT_COUNT_WITH_TIME.format(line=run[0], times=len(run), time=last_time[0]))
        else:
            lines.append(REPEAT_COUNT.format(line=run[0], times=len(run)))
    return "\n".join(lines)


def _without_time(line: str) -> str:
    return _TIME.sub("", line, count=1)


# Web pages

MOST_TAGS = 30_000  # a page with more is left as it is, since parsing HTML takes time in the square of its depth
LONGEST_PREAMBLE = 1000  # characters that a tool may print before the page, such as `HTTP/1.1 200 OK` and the headers

_PAGE_START = re.compile(r"^\s{0,9}(?:<!doctype html|<html[\s>])", re.I | re.M)  # such as `<html lang="en">`
_HIDDEN_TAGS = ["script", "style", "svg", "template", "noscript", "iframe"]
_BLOCK_TAGS = "title,p,div,br,li,dt,dd,tr,h1,h2,h3,h4,h5,h6,section,article,blockquote,table,option"
_WHITE_SPACE = re.compile(r"\s+")
# Two of Unicode's private-use characters. They stand for the line breaks and spaces that must outlast the collapsing of
# white space.
_LINE_BREAK = "\ue000"
_KEPT_SPACE = "\ue001"


def _is_page(text: str) -> bool:
    """Whether the text is a whole HTML document. A fragment may be a template that the agent is to edit."""
    return bool(_PAGE_START.search(text, 0, LONGEST_PREAMBLE)) and text.count("<") <= MOST_TAGS


def _text_of_page(text: str) -> str:
    """The page's text and links, after whatever the tool printed before it."""
    preamble = _PAGE_START.split(text, maxsplit=1)[0]
    page = LexborHTMLParser(text[len(preamble) :].encode(errors="replace"))
    page.strip_tags(_HIDDEN_TAGS)
    _write_layout_as_text(page)

    lines = []
    all_text = page.root.text() if page.root else ""
    for block in all_text.split(_LINE_BREAK):
        line = _WHITE_SPACE.sub(" ", block).strip()
        if line:
            lines.append(line.replace(_KEPT_SPACE, " "))
    # The parser has turned each `&lt;` into `<`. A page that only showed `<system-reminder>` would now hold that tag.
    return preamble + escape_prompt_tags("\n".join(lines))


def _write_layout_as_text(page: LexborHTMLParser) -> None:
    """Puts marks for line breaks, table cells and links' addresses into the page, so that its plain text keeps them."""
    # Each outermost `<pre>` gives way to its own text, in which every line break and space is kept.
    for preformatted in page.css("pre:not(pre pre)"):
        on_its_own_lines = f"\n{preformatted.text()}\n"
        preformatted.insert_before(on_its_own_lines.replace("\n", _LINE_BREAK).replace(" ", _KEPT_SPACE))
    page.strip_tags(["pre"])
    for link in page.css("a[href]"):
        address = link.attributes["href"]
        if address and not address.startswith(("#", "javascript:", "data:")):
            link.insert_after(f" ({address})")
    for cell in page.css("td,th"):
        cell.insert_after(" | ")
    for block in page.css(_BLOCK_TAGS):
        block.insert_before(_LINE_BREAK)
        block.insert_after(_LINE_BREAK)


# Clipping

ERROR_LISTING = "[The lines in it that report an error:]\n{lines}\n[The result goes on:]\n"
ERROR_LISTING_SHARE = 0.3  # the listing may take this share of the tokens; the head and the tail keep the rest
ERROR_CONTEXT = 200  # characters on each side of an error's word, where its line is longer
MOST_ERRORS = 2000  # lines that are considered, to bound the time

# As in `typeerror: x is null`, `3 failed` or `npm err!`, once a line is in lower case. The word does not count where it
# starts a name, such as `error.py` or `failed-jobs`.
_ERROR = re.compile(r"(?:error|exception|fail(?:ed|ure)?|fatal|panic(?:ked)?|traceback|denied)\b(?![./-]\w)|err!|✗|✘")


def clip_keeping_error_lines(text: str, tokens: int, count: Count, marker: str) -> str:
    """The text in at most `tokens`: its head, `marker`, the left-out lines that report an error, and its tail.

    `marker` tells the model that the middle is left out. `count` gives the tokens of a text.
    """
    if count(text) <= tokens:
        return text
    listing_tokens = int(tokens * ERROR_LISTING_SHARE)
    # The head and the tail keep at least this much, so an error in it need not be listed.
    shortest_head_and_tail = clip(text, tokens - listing_tokens, count, marker)
    listed = []
    tokens_left = listing_tokens - count(ERROR_LISTING)
    for line in _error_lines(text):
        if line in shortest_head_and_tail:
            continue
        line_tokens = count(line) + 1  # with its line break
        if line_tokens <= tokens_left:
            listed.append(line)
            tokens_left -= line_tokens
    middle = marker
    if listed:
        middle += ERROR_LISTING.format(lines="\n".join(listed))
    return clip(text, tokens, count, middle)


def _error_lines(text: str) -> list[str]:
    """The lines that report an error, each once and in order, since the first error often causes the others."""
    found: dict[str, None] = {}  # used as a set that keeps its order
    for line in text.replace("\\n", "\n").split("\n"):  # also where the output is a string in JSON
        match = _ERROR.search(line.lower())
        if match:
            excerpt = line[max(match.start() - ERROR_CONTEXT, 0) : match.end() + ERROR_CONTEXT]
            found[excerpt.strip()] = None
        if len(found) == MOST_ERRORS:
            break
    return list(found)
