"""What differs by model and by host. No other module tests a model's name or a provider's address for these.

Every row whose pattern is found in a name applies, and a later row overrules an earlier one. The figures are the
providers' published ones, or were fitted to recorded usage. Prices and most windows come from genai-prices instead.
"""

import re
from functools import lru_cache
from typing import Any, Literal, NamedTuple


class Patches(NamedTuple):
    """An image costs so much for each square of 32 pixels."""

    tokens: float = 1.2
    most: int = 2500  # squares, unless the request asks for a level of detail


class Tiles(NamedTuple):
    """An image is scaled down, and costs a base and so much for each square of 512 pixels."""

    base: int
    tokens: int


class Crops(NamedTuple):
    """An image costs so much for each square of 768 pixels."""

    tokens: int
    most: int


class Area(NamedTuple):
    """An image is scaled down to a longest edge, and costs a token for each 750 pixels."""

    edge: int
    most: int  # tokens


class ModelTraits(NamedTuple):
    """The defaults are those of a name that is in no row. It may be an alias of any model, so they are cautious."""

    window: int | None = None  # of a hosted model that neither its provider nor genai-prices gives one for
    kept_for_output: int = 0  # of a large window, however short the answer is to be
    longest_output: int | None = None  # where that is less than a side call may ask for

    binds_thinking: bool = True  # a signature covers all that precedes its block
    opens_with_thinking: bool = True  # under a manual budget, a round of tool calls must start with thinking
    # Whether reasoning from before the person's latest message stays in the prompt.
    rereads_reasoning: Literal["never", "with tools", "always"] = "never"
    caches_tool_choice: bool = False  # another `tool_choice` misses the cache
    caches_at: Literal["every prefix", "markers", "markers and the latest message"] = "every prefix"
    cache_seconds: int | None = None  # how long an unused prompt stays cached, where its provider has said so
    long_write_price: float = 2  # times that of input, for a cache entry with the longer of two lifetimes
    needs_stream: bool = False  # some hosts let it think only in a stream
    has_own_tools: bool = False  # it may search or run code although the request names no tool
    adds_tools_in: str = ""  # the API in which it can be given a tool inside the history, which keeps the cache

    vocabulary: str = "o200k_base"
    tools_as_types: bool = False  # it is shown functions as TypeScript-like types; chat templates show their JSON
    tool_preamble: int = 1  # tokens that the provider adds to a request with tools
    call_framing: int = 5  # tokens that a call takes beyond its name and arguments
    images: Patches | Tiles | Crops | Area = Patches()
    audio_second: int = 10  # tokens
    video_second: int = 0  # tokens; 0 where no rate is published
    pdf_page: int = 1000  # tokens


class HostTraits(NamedTuple):
    lists_windows: bool = True  # its API may name a model's window, so a probe is worth making
    may_truncate: bool = True  # it is not known to refuse every prompt that is too long
    key_header: str | None = None  # the header that takes an API key, where that is not `Authorization`
    stores_responses: bool = False  # it is known to honour `previous_response_id`, so it need not be asked


# A version is spelt `claude-opus-4-5` or `claude-opus-4.5`, and a date may follow it.
_CLAUDE_4_OR_OLDER = r"claude-(?:[a-z]+-)?[2-4](?!\d)"
_CLAUDE_5_0 = r"claude-[a-z]+-5(?![-.]?[1-9](?!\d)|\d)|claude-mythos-preview"
_CLAUDE_BEFORE_4_7 = r"claude-(?:[a-z]+-)?[2-4](?![-.][7-9](?![\d-])|[-.][7-9]-\d|\d)"
_CLAUDE_THAT_REREADS = r"claude-(?:opus-4[-.]5|[a-z]+-4[-.][6-9])(?!\d)|claude-(?:[a-z]+-[5-9]|mythos)"
_OTHER_MAKERS = (
    r"deepseek|kimi|gemini|gemma|glm|minimax|mimo|qwen|qwq|grok|gpt-|llama|nemotron|stral"
    r"|doubao|hunyuan|longcat|ernie|step-\d"
)
_GPT_5_ON = r"gpt-(?:[5-9]|\d\d)(?!\w)(?<!gpt-35)"

_MODELS: tuple[tuple[str, dict[str, Any]], ...] = (
    (_OTHER_MAKERS, {"binds_thinking": False, "opens_with_thinking": False}),
    # OpenAI
    (r"gpt-|\bo[134]\b|codex|computer-use", {"tools_as_types": True}),
    (r"gpt-(?:3\.?5|4(?![o.]))", {"vocabulary": "cl100k_base"}),
    (r"gpt-(?:3\.?5|4-(?:turbo|\d{4}-preview)|4o-2024-05-13)", {"longest_output": 4096}),
    (r"gpt-4(?!\.1-(?:mini|nano))|\bo[13]\b", {"images": Tiles(85, 170)}),
    (r"gpt-4\.1-mini", {"images": Patches(tokens=1.62)}),
    (_GPT_5_ON, {"window": 400_000, "kept_for_output": 128_000, "tool_preamble": 82, "call_framing": 10}),
    (r"gpt-5(?:\.1)?(?![.\d]|-mini|-nano)", {"images": Tiles(70, 140)}),
    (r"gpt-(?:5\.[5-9]|[6-9])", {"images": Patches(most=30_000)}),
    (r"gpt-(?:5\.[6-9]|[6-9])", {"rereads_reasoning": "always"}),
    (r"gpt-(?:5\.[4-9]|[6-9])", {"adds_tools_in": "responses"}),
    (r"gpt-(?:5\.[6-9]|[6-9])", {"caches_at": "markers and the latest message"}),
    (r"gpt-(?:5\.[6-9]|[6-9])", {"cache_seconds": 1800, "long_write_price": 2.5}),
    # Anthropic
    (r"claude", {"caches_at": "markers"}),
    (r"claude", {"window": 200_000, "caches_tool_choice": True, "tool_preamble": 300}),
    (r"claude", {"images": Area(2576, 4784), "pdf_page": 2500}),
    (_CLAUDE_BEFORE_4_7, {"images": Area(1568, 1600)}),
    (f"{_CLAUDE_4_OR_OLDER}|{_CLAUDE_5_0}", {"binds_thinking": False}),
    (_CLAUDE_THAT_REREADS, {"rereads_reasoning": "always"}),
    (r"claude-(?:opus-4[-.][89](?!\d)|(?:opus|fable|mythos)-[5-9])", {"adds_tools_in": "messages"}),
    (r"claude-3-(?:haiku|sonnet|opus)", {"longest_output": 4096}),
    # Google
    (r"gemini", {"cache_seconds": 300}),
    (r"gemini", {"images": Crops(1120, most=1), "audio_second": 32, "video_second": 100, "pdf_page": 560}),
    (r"gemini-[12]", {"images": Crops(258, most=16), "video_second": 290}),
    (r"gemini-(?!.*(?:image|tts|live|embedding))(?:[2-9]|.*latest)", {"window": 1_048_576}),
    # Others
    (r"deepseek", {"cache_seconds": 6 * 3600}),  # DeepSeek says "a few hours to a few days"
    (r"grok-(?:[4-9]|code|build)", {"window": 256_000}),
    (r"deepseek-(?:chat|reasoner|v[3-9])|kimi-|glm-4\.5", {"window": 128_000}),
    (r"qwen[\d.]*-(?:coder-|vl-)?(?:max|plus|flash|turbo)", {"window": 128_000}),
    (r"(?:mistral|magistral|devstral|pixtral)-(?:large|medium)|mistral-small-latest", {"window": 128_000}),
    (r"glm-(?:4\.[6-9]|[5-9])|minimax-m\d", {"window": 200_000}),
    (r"deepseek-(?:v[4-9]|flash)", {"rereads_reasoning": "with tools"}),
    (r"kimi-k(?:2\.[7-9]|[3-9])", {"rereads_reasoning": "always"}),
    (r"kimi-k[3-9]", {"adds_tools_in": "chat"}),
    (r"qwen(?!.*embed)|qwq|qvq", {"needs_stream": True}),
    (r":online$|groq/compound|^compound-|(?:^|/)sonar|-search-(?:preview|api)|deep-research", {"has_own_tools": True}),
)

_HOSTS: tuple[tuple[str, dict[str, Any]], ...] = (
    (
        r"(?:^|\.)(?:api\.openai|api\.deepseek|googleapis|chatgpt)\.com$",
        {"lists_windows": False, "may_truncate": False},
    ),
    (r"\.(?:openai|cognitiveservices|services\.ai)\.azure\.com$", {"lists_windows": False, "may_truncate": False}),
    (r"(?:^|\.)api\.openai\.com$|\.openai\.azure\.com$|^api\.x\.ai$", {"stores_responses": True}),
    (r"\.azure\.com$", {"key_header": "api-key"}),
    (r"^api\.anthropic\.com$", {"may_truncate": False, "key_header": "x-api-key"}),
)


@lru_cache(1024)
def model_traits(model: str) -> ModelTraits:
    return ModelTraits(**_matching(_MODELS, model))


@lru_cache(256)
def host_traits(host: str) -> HostTraits:
    return HostTraits(**_matching(_HOSTS, host))


def _matching(rows: tuple[tuple[str, dict[str, Any]], ...], name: str) -> dict[str, Any]:
    """The traits of all the rows whose pattern is found in `name`. A later row overrules an earlier one."""
    found: dict[str, Any] = {}
    for pattern, traits in rows:
        if re.search(pattern, name.lower()):
            found |= traits
    return found
