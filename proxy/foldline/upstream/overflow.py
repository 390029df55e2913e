"""Tells whether an upstream's error says that the prompt was too long, and reads the figures that it states.

No provider publishes its wording, so the patterns describe kinds of sentence, and each has an example beside it. They
are matched against the error in lower case. A figure that is in doubt is left out.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from foldline.upstream.errors import failures_in

SMALLEST_WINDOW = 128  # tokens; a smaller figure is about something else
NEVER_OVERFLOW_STATUSES = (401, 402, 429)  # a key, a balance or a rate; only a certain wording overrules these
TOO_MANY_ATTACHMENTS_STATUSES = (400, 413, 422)


@dataclass(frozen=True, slots=True)
class Overflow:
    """The figures in an overflow error, in the upstream's tokens. None is not stated."""

    limit: int | None = None
    input_only: bool = False  # the limit is for the prompt alone, and not for the prompt and the answer together
    prompt_tokens: int | None = None  # a true count, never a lower bound
    output_tokens: int | None = None  # the room that the request asked for its answer
    vague: bool = field(default=False, compare=False)  # nothing says that its one figure is a number of tokens

    @property
    def foldable(self) -> bool:
        """False where the room asked for the answer fills the window by itself."""
        if self.input_only or not self.limit:
            return True
        return (self.output_tokens or 0) < self.limit


def overflow_in(status: int, body: bytes, patterns: Sequence[re.Pattern[str]] = ()) -> Overflow | None:
    """`body` is a whole response, or events of a stream. A failure that one of `patterns` matches is an overflow."""
    for failure in failures_in(status, body):
        text = _normalised(failure)
        if _matches(patterns, failure) or _is_overflow(status, text):
            return _figures(text)
    return None


def attachments_allowed(status: int, body: bytes, sent: int) -> int | None:
    """If the failure is that a request with `sent` attachments held too many: at most how many it may hold."""
    if status not in TOO_MANY_ATTACHMENTS_STATUSES:
        return None
    for failure in failures_in(status, body):
        text = _normalised(failure)
        if _matches(_TOO_MANY_ATTACHMENTS, text):
            fewer = max(sent - 1, 0)
            stated = _first_figure(_MOST_ATTACHMENTS, text)
            return min(stated, fewer) if stated else fewer
    return None


def _normalised(failure: str) -> str:
    """In lower case, without the escapes that a gateway added when it quoted the error, or commas in figures."""
    text = failure.lower().replace("\\u003e", ">").replace("\\u003c", "<").replace("\\", "")
    return re.sub(r"(?<=\d),(?=\d{3}\b)", "", text)


def _is_overflow(status: int, text: str) -> bool:
    if _matches(_CERTAIN_OVERFLOW, text):
        return True
    if status in NEVER_OVERFLOW_STATUSES or _matches(_OTHER_LIMITS, text):
        return False
    return _matches(_LIKELY_OVERFLOW, text)


def _figures(text: str) -> Overflow:
    input_limit = _first_figure(_INPUT_LIMIT, text)
    limit = input_limit or _first_figure(_WINDOW_LIMIT, text)
    if not limit or limit < SMALLEST_WINDOW:
        limit = None

    prompt_tokens = _first_figure(_PROMPT_TOKENS, _LOWER_BOUND.sub("", text))
    if prompt_tokens:
        prompt_tokens += sum(int(figure) for figure in _MORE_PROMPT_TOKENS.findall(text))

    return Overflow(
        limit=limit,
        input_only=bool(input_limit),
        prompt_tokens=prompt_tokens,
        output_tokens=_first_figure(_OUTPUT_TOKENS, text),
        vague=not (prompt_tokens or _NAMES_ITS_UNIT.search(text)),
    )


def _matches(patterns: Iterable[re.Pattern[str]], text: str) -> bool:
    return any(pattern.search(text) for pattern in patterns)


def _first_figure(patterns: Iterable[re.Pattern[str]], text: str) -> int | None:
    """The figure in the first of these patterns that matches."""
    for pattern in patterns:
        match = pattern.search(text)
        if match:
            return int(match[1].replace("k", "000"))
    return None


def _patterns(*patterns: str) -> tuple[re.Pattern[str], ...]:
    return tuple(re.compile(pattern) for pattern in patterns)


# The pieces that the patterns are made of.

_FIGURE = r"(?<![\w.-])(\d{1,9}k?)(?!\w|-(?!token)|\.\d)"  # 8192 or 128k, but no part of a name or of a version
_WORDS = r"[^\d.\n]{0,48}?"  # a few words of the same sentence, with no figure among them
_NEARBY = r"[^\n]{0,120}?"  # anything on the same line
_WINDOW = (
    r"(?:context[ _-]?(?:length|window|size|limit)|max(?:imum)?[ _](?:context|model[ _]len(?:gth)?)"
    r"|max(?:imum)?[ _]seq(?:uence)?[ _]len(?:gth)?|\bn_ctx\b)"
)
_PROMPT = r"(?:\binputs?|\bprompts?|\bmessages\b|\bconversation|\bcontext)"
_TOO_MUCH = (
    r"(?:exceed|overflow|too[ _](?:long|large|big|many)|(?:long|larg|great|high)er than|more than|over the"
    r"|must (?:be (?:<|less)|have (?:less|fewer))|(?:not|n't) fit|beyond| >=? )"
)

# Whether an error is an overflow.

_CERTAIN_OVERFLOW = _patterns(
    # Error codes
    r"context_(?:length|window)_exceeded|exceed_context_size|contextwindowexceeded|prompt_too_long",
    # "This model's maximum context length is ..."
    r"max(?:imum)? (?:context|prompt) length is|reduce the length of the (?:messages|input|prompt)",
)
# Errors that may use an overflow's words, although no fold would cure them.
_OTHER_LIMITS = _patterns(
    # A quota: "Request too large for o3 on tokens per min (TPM)"
    r"rate[ _-]?limit|\b(?:tpm|tpd|rpm|itpm)\b|tokens? per (?:min|hour|day)|throttl|quota|credits",
    # One field, or bytes: "string too long", "exceeds 32 MB"
    r"(?:array|string)[ _](?:too long|above_max)|\d ?(?:bytes|[kmg]i?b)\b|request_too_large|out of memory",
    # A timeout in Go: "context deadline exceeded"
    r"context (?:deadline|cancel)",
    # A number of things: "images exceed the limit", "at most 128 tools"
    rf"\b(?:images?(?! and text)|tools|pages|pixels|items)\b{_WORDS}(?:exceed|limit|allowed|max)",
    rf"(?:too many|at most {_FIGURE}|maximum of {_FIGURE}) (?:images|tools|messages|requests|blocks|pdf)",
    # The length of the answer: "maximum output tokens is 8192"
    r"(?<!and )max(?:imum)?[ _](?:number of |allowed )*(?:output|completion)[ _]tokens\W{1,3}(?:of|is|for|\d)",
    r"value for \W?max_\w{0,12}tokens",
    rf"output (?:token )?limit|tokens you requested exceeds|at most {_FIGURE} (?:completion|output)",
)
_LIKELY_OVERFLOW = _patterns(
    # "exceeds the context window", "the context size has been exceeded"
    rf"{_TOO_MUCH}{_NEARBY}{_WINDOW}",
    rf"{_WINDOW}{_NEARBY}(?:exceed|overflow|reached|is full|not enough|too small)",
    # "prompt is too long"
    rf"{_PROMPT}(?:[ _](?:is|was|are|text|content|length|size|tokens?))*[ _]too[ _](?:long|large|big)",
    # "the input token count exceeds", "input is longer than 4096 tokens"
    rf"(?:{_PROMPT}|total|request)[ _`']*(?:\w+ ){{0,2}}(?:tokens?|length)\b{_NEARBY}{_TOO_MUCH}",
    rf"{_PROMPT}{_NEARBY}{_TOO_MUCH}{_NEARBY}\btokens?\b",
    # "exceeded the model's token limit", "too many input tokens"
    rf"exceed{_WORDS}(?:model|input|prompt|message|total){_WORDS}tokens?",
    rf"(?<!_)token limit{_WORDS}exceed|too many (?:\w+ ){{0,2}}tokens",
    # "over the input limit", "the prompt exceeds the allowed length"
    rf"{_TOO_MUCH}{_WORDS}(?:input|prompt) (?:limit|length)|{_PROMPT} exceeds?{_WORDS}(?:length|limit)",
    # "tokens in the request exceed"
    rf"tokens in (?:the )?(?:request|prompt|input){_WORDS}{_TOO_MUCH}|tokens_limit_reached",
    # "length is 9000 while limit is 8192"; or a server that subtracts the prompt from its window
    rf"length is {_FIGURE} while limit is|range of input length|max_tokens must be at least 1, got -\d",
    # In Chinese: "the context, input or request's tokens exceed, or are too long"
    r"(?:上下文|输入|prompt|请求的token)[^\n]{0,24}(?:超过|超出|超长|过长)|(?:超过|超出)[^\n]{0,24}上下文",
)

# The figures that an overflow states. In each table the first pattern that matches gives the figure.

_INPUT_LIMIT = _patterns(
    # "maximum prompt length is 131072"
    rf"max(?:imum)?[ _](?:allowed )?(?:prompt|input)[ _](?:length|tokens?|size)\W{{0,3}}(?:is|of|=)?\W{{0,3}}{_FIGURE}",
    # "input tokens exceed the configured limit of 272000"
    r"(?:input|prompt) token(?:s| count)(?: of)?[ (\d)]{1,14}exceeds? the "
    rf"{_WORDS}(?:limit of|tokens allowed)\W{{1,3}}{_FIGURE}",
    # For example "range of input length should be [1, 30720]"
    rf"range of input length should be \[\d, ?{_FIGURE}",
)
_WINDOW_LIMIT = _patterns(
    # For example "n_ctx: 4096"
    rf"\bn_ctx\W{{1,3}}{_FIGURE}",
    # "210000 tokens > 200000 maximum"
    rf"\d(?: tokens)?\)? >=? {_FIGURE}(?! char)",
    # "context length is 8192", "8192-token context window"
    rf"{_WINDOW}(?:\W{{1,3}}(?:is|of|only|limit|tokens|for|this|the|model))*[ :=(`]{{1,3}}{_FIGURE}",
    rf"{_FIGURE}[ -](?:tokens?[ -])?(?:maximum )?{_WINDOW}",
    # "limit is 8192", "must be less than 8192"
    rf"(?:\blimit|\bmax(?:imum)?|allowed)(?: (?:is|of|length|size|tokens|allowed))*[ :=(]{{1,3}}{_FIGURE}",
    rf"(?:must be <=?|must be less than|must have less than|not exceed) {_FIGURE}",
)
_PROMPT_TOKENS = _patterns(
    rf"n_prompt_tokens: {_FIGURE}",
    # "9000 in the messages"
    rf"{_FIGURE} (?:tokens )?(?:in the messages|in your prompt|of text input|from the input|`?inputs?`? tokens)",
    # For example "context limit: 190000 + 20000 > 200000"
    rf"context limit: {_FIGURE} \+",
    # For example "your messages resulted in 9000 tokens", "prompt is too long: 9000"
    rf"(?:resulted in|(?:prompt|request) (?:contains|has)) {_FIGURE} tokens",
    rf"too long: {_FIGURE}(?! char)",
    # "input length (9000 tokens)", but not "maximum input length (8192)"
    r"(?<!allowed )(?<!max )(?<!maximum )\b(?:input|prompt|request)(?: length| tokens?| token count)?"
    rf"(?: of | \(| \(length | ){_FIGURE}(?! char)",
    rf"current length is {_FIGURE}",
)
_OUTPUT_TOKENS = _patterns(
    # "1000 in the completion"
    rf"{_FIGURE} (?:tokens )?(?:(?:in|for) the (?:completion|output)|output tokens|`?max_new_tokens)",
    rf"context limit: \d+ \+ {_FIGURE}",
    # For example "max_tokens: 1000"
    rf"max_(?:completion_|new_|output_)?tokens(?:'? is too large)?[ :=(`']{{1,3}}{_FIGURE}",
)
# Parts of the prompt that an error counts apart from the messages.
_MORE_PROMPT_TOKENS = re.compile(r"\b(\d{1,9}) (?:in the functions|of tool input|of image input)")
# vLLM stops counting at its limit, and then says "at least".
_LOWER_BOUND = re.compile(r"(?:at least|more than|bound for) \d+")
_NAMES_ITS_UNIT = re.compile(r"token|n_ctx|(?:length|size|window) (?:is|of) \d")

# Limits on the images and documents of one request, or on its bytes, which are mostly those.

_TOO_MANY_ATTACHMENTS = _patterns(
    r"too (?:much media|many (?:\w+ )?(?:images|documents|files|pdf))|many-image request",
    r"request_too_large|(?:entity|payload|content) too large",
    # "at most 5 images", "the number of images exceeds"
    rf"(?:at most|up to|more than|maximum of) {_FIGURE} (?:\w+ )?(?:image|pdf|document|file|video|audio)",
    r"(?:number|count) of (?:\w+ )?(?:images|documents|files)[^\n]{0,48}(?:exceed|allowed|max|limit)",
)
_MOST_ATTACHMENTS = _patterns(rf"(?: > |images \(|at most |up to |more than |maximum of ){_FIGURE}(?! pixels| bytes)")
