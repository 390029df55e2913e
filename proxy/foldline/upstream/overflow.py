"""Whether a failure is an overflow, and the figures that it states. A figure in doubt is left out.

No provider publishes its wording, so the rules describe kinds of sentence, not providers. In them `#` is a
figure, and `~` is a few words of the same sentence with no figure among them.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from foldline.upstream.errors import failures_in

SMALLEST_WINDOW = 128


@dataclass(frozen=True, slots=True)
class Overflow:
    limit: int | None = None
    input_only: bool = False  # the limit leaves the answer out
    prompt_tokens: int | None = None  # a true count, never a lower bound
    output_tokens: int | None = None
    vague: bool = field(default=False, compare=False)  # nothing says that its one figure is a number of tokens

    @property
    def foldable(self) -> bool:
        """False where the room asked for the answer fills the window by itself."""
        return self.input_only or not self.limit or (self.output_tokens or 0) < self.limit


def _rules(*rules: str) -> tuple[re.Pattern[str], ...]:
    figure, gap = r"(?<![\w.-])(\d{1,9}k?)(?!\w|-(?!token)|\.\d)", r"[^\d.\n]{0,48}?"
    return tuple(re.compile(rule.replace("#", figure).replace("~", gap)) for rule in rules)


_WINDOW = (
    r"(?:context[ _-]?(?:length|window|size|limit)|max(?:imum)?[ _](?:context|model[ _]len(?:gth)?)"
    r"|max(?:imum)?[ _]seq(?:uence)?[ _]len(?:gth)?|\bn_ctx\b)"
)
_PROMPT = r"(?:\binputs?|\bprompts?|\bmessages\b|\bconversation|\bcontext)"
_TOO_MUCH = (
    r"(?:exceed|overflow|too[ _](?:long|large|big|many)|(?:long|larg|great|high)er than|more than|over the"
    r"|must (?:be (?:<|less)|have (?:less|fewer))|(?:not|n't) fit|beyond| >=? )"
)
_NEAR = r"[^\n]{0,120}?"

# These may use an overflow's words, yet they are about a quota, an answer's length, bytes or a single field.
_QUOTA = _rules(r"rate[ _-]?limit|\b(?:tpm|tpd|rpm|itpm)\b|tokens? per (?:min|hour|day)|throttl|quota|credits")
_OTHER_LIMITS = _rules(
    r"(?:array|string)[ _](?:too long|above_max)|\d ?(?:bytes|[kmg]i?b)\b|request_too_large|out of memory",
    r"context (?:deadline|cancel)|\b(?:images?(?! and text)|tools|pages|pixels|items)\b~(?:exceed|limit|allowed|max)",
    r"(?:too many|at most #|maximum of #) (?:images|tools|messages|requests|blocks|pdf)",
    r"(?<!and )max(?:imum)?[ _](?:number of |allowed )*(?:output|completion)[ _]tokens\W{1,3}(?:of|is|for|\d)",
    r"value for \W?max_\w{0,12}tokens",
    r"output (?:token )?limit|tokens you requested exceeds|at most # (?:completion|output)",
)
_CERTAIN = _rules(
    r"context_(?:length|window)_exceeded|exceed_context_size|contextwindowexceeded|prompt_too_long",
    r"max(?:imum)? (?:context|prompt) length is|reduce the length of the (?:messages|input|prompt)",
)
_LIKELY = _rules(
    f"{_TOO_MUCH}{_NEAR}{_WINDOW}",
    f"{_WINDOW}{_NEAR}(?:exceed|overflow|reached|is full|not enough|too small)",
    f"{_PROMPT}(?:[ _](?:is|was|are|text|content|length|size|tokens?))*[ _]too[ _](?:long|large|big)",
    f"(?:{_PROMPT}|total|request)[ _`']*(?:\\w+ ){{0,2}}(?:tokens?|length)\\b{_NEAR}{_TOO_MUCH}",
    f"{_PROMPT}{_NEAR}{_TOO_MUCH}{_NEAR}\\btokens?\\b",
    r"exceed~(?:model|input|prompt|message|total)~tokens?|(?<!_)token limit~exceed|too many (?:\w+ ){0,2}tokens",
    f"{_TOO_MUCH}~(?:input|prompt) (?:limit|length)|{_PROMPT} exceeds?~(?:length|limit)",
    f"tokens in (?:the )?(?:request|prompt|input)~{_TOO_MUCH}|tokens_limit_reached",
    r"length is # while limit is|range of input length|max_tokens must be at least 1, got -\d",
    r"(?:上下文|输入|prompt|请求的token)[^\n]{0,24}(?:超过|超出|超长|过长)|(?:超过|超出)[^\n]{0,24}上下文",
)

# In each table the first rule that matches gives the figure.
_INPUT_LIMIT = _rules(
    r"max(?:imum)?[ _](?:allowed )?(?:prompt|input)[ _](?:length|tokens?|size)\W{0,3}(?:is|of|=)?\W{0,3}#",
    r"(?:input|prompt) token(?:s| count)(?: of)?[ (\d)]{1,14}exceeds? the ~(?:limit of|tokens allowed)\W{1,3}#",
    r"range of input length should be \[\d, ?#",
)
_LIMIT = _rules(
    r"\bn_ctx\W{1,3}#",
    r"\d(?: tokens)?\)? >=? #(?! char)",
    rf"{_WINDOW}(?:\W{{1,3}}(?:is|of|only|limit|tokens|for|this|the|model))*[ :=(`]{{1,3}}#",
    rf"#[ -](?:tokens?[ -])?(?:maximum )?{_WINDOW}",
    r"(?:\blimit|\bmax(?:imum)?|allowed)(?: (?:is|of|length|size|tokens|allowed))*[ :=(]{1,3}#",
    r"(?:must be <=?|must be less than|must have less than|not exceed) #",
)
_PROMPT_TOKENS = _rules(
    r"n_prompt_tokens: #",
    r"# (?:tokens )?(?:in the messages|in your prompt|of text input|from the input|`?inputs?`? tokens)",
    r"context limit: # \+",
    r"(?:resulted in|(?:prompt|request) (?:contains|has)) # tokens",
    r"too long: #(?! char)",
    r"(?<!allowed )(?<!max )(?<!maximum )\b(?:input|prompt|request)(?: length| tokens?| token count)?"
    r"(?: of | \(| \(length | )#(?! char)",
    r"current length is #",
)
_MORE_PROMPT_TOKENS = re.compile(r"\b(\d{1,9}) (?:in the functions|of tool input|of image input)")
_OUTPUT_TOKENS = _rules(
    r"# (?:tokens )?(?:(?:in|for) the (?:completion|output)|output tokens|`?max_new_tokens)",
    r"context limit: \d+ \+ #",
    r"max_(?:completion_|new_|output_)?tokens(?:'? is too large)?[ :=(`']{1,3}#",
)
_LOWER_BOUND = re.compile(r"(?:at least|more than|bound for) \d+")
_NAMES_ITS_UNIT = re.compile(r"token|n_ctx|(?:length|size|window) (?:is|of) \d")

# Limits on the images and documents of one request, or on its bytes, which those mostly are.
_TOO_MANY_ATTACHMENTS = _rules(
    r"too (?:much media|many (?:\w+ )?(?:images|documents|files|pdf))|many-image request",
    r"request_too_large|(?:entity|payload|content) too large",
    r"(?:at most|up to|more than|maximum of) # (?:\w+ )?(?:image|pdf|document|file|video|audio)",
    r"(?:number|count) of (?:\w+ )?(?:images|documents|files)[^\n]{0,48}(?:exceed|allowed|max|limit)",
)
_MOST_ATTACHMENTS = _rules(r"(?: > |images \(|at most |up to |more than |maximum of )#(?! pixels| bytes)")


def overflow_in(status: int, body: bytes, patterns: Sequence[re.Pattern[str]] = ()) -> Overflow | None:
    """`body` is a whole response, or events of a stream. A failure that one of `patterns` matches is an overflow."""
    for failure in failures_in(status, body):
        text = _normalised(failure)
        if _matches(patterns, failure) or _is_overflow(status, text):
            return _figures(text)
    return None


def attachments_allowed(status: int, body: bytes, sent: int) -> int | None:
    """If the failure is that a request with `sent` attachments held too many: at most how many it may hold."""
    for text in map(_normalised, failures_in(status, body)):
        if status in (400, 413, 422) and _matches(_TOO_MANY_ATTACHMENTS, text):
            return min(_figure(_MOST_ATTACHMENTS, text) or sent, max(sent - 1, 0))
    return None


def _normalised(failure: str) -> str:
    """In lower case, without the escapes that a gateway added when it quoted the error, or commas in figures."""
    text = failure.lower().replace("\\u003e", ">").replace("\\u003c", "<").replace("\\", "")
    return re.sub(r"(?<=\d),(?=\d{3}\b)", "", text)


def _is_overflow(status: int, text: str) -> bool:
    if _matches(_CERTAIN, text):
        return True
    return status not in (401, 402, 429) and not _matches(_QUOTA + _OTHER_LIMITS, text) and _matches(_LIKELY, text)


def _figures(text: str) -> Overflow:
    input_limit = _figure(_INPUT_LIMIT, text)
    limit = input_limit or _figure(_LIMIT, text)
    prompt = _figure(_PROMPT_TOKENS, _LOWER_BOUND.sub("", text))
    if prompt:
        prompt += sum(map(int, _MORE_PROMPT_TOKENS.findall(text)))
    limit = limit if limit and limit >= SMALLEST_WINDOW else None
    vague = not (prompt or _NAMES_ITS_UNIT.search(text))
    return Overflow(limit, bool(input_limit), prompt, _figure(_OUTPUT_TOKENS, text), vague)


def _matches(rules: Iterable[re.Pattern[str]], text: str) -> bool:
    return any(rule.search(text) for rule in rules)


def _figure(rules: Iterable[re.Pattern[str]], text: str) -> int | None:
    found = next((match[1] for rule in rules if (match := rule.search(text))), None)
    return int(found.replace("k", "000")) if found else None
