"""How a conversation is compacted. Each field can be set in YAML, or by a variable, a flag or a request header."""

from functools import cached_property
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, TypeAdapter

from foldline.config.values import Amount, Names, Percent, Seconds, SettingsBlock, Tokens, word
from foldline.core.conversation import fingerprint

StrategyName = Literal["smart", "truncate", "sliding_window", "prune_tools", "summarize", "retrieve", "fresh", "off"]

# A change to one of these starts new checkpoints, so that a larger threshold brings the history back.
_SHAPING = (
    "strategy",
    "threshold",
    "threshold_cap",
    "target",
    "window",
    "reserve",
    "keep_recent",
    "protected_tools",
    "intake",
    "shadow",
)


def _unambiguous(amount: float) -> float:
    if 1 < amount < 2:
        raise ValueError("a share cannot be over 100%")
    if 1 < amount < 100:
        raise ValueError(f"{amount:g} is too few tokens and too large a share; for a share, write {amount:g}%")
    return amount


def _share(amount: float) -> float:
    if amount > 1:
        raise ValueError("expected a share of at most 100%, such as 20%")
    return amount


def _always_for_on(value: object) -> object:
    """People also write this field as a switch, and YAML reads a bare `on` as true."""
    spelt = "on" if value is True else word(value)
    if spelt in ("on", "true"):
        return "always"
    return "off" if spelt in ("false", "never") else spelt


def _model_or_none(name: object) -> object:
    return "none" if word(name) in ("none", "off") else name


ShareOrTokens = Annotated[Amount, Field(gt=0), AfterValidator(_unambiguous)]
_AMOUNT = TypeAdapter[float](ShareOrTokens)
Threshold = Annotated[
    float | Literal["auto"], PlainValidator(lambda v: "auto" if word(v) == "auto" else _AMOUNT.validate_python(v))
]
Positive = Annotated[Tokens, Field(gt=0)]


class Policy(SettingsBlock):
    synonyms: ClassVar = {"compact_threshold": "threshold"}

    strategy: Annotated[StrategyName, BeforeValidator(word)] = Field(
        "smart", description="What happens at the threshold."
    )
    auto_compact: bool = Field(True, description="Fold at the threshold, and not only when asked.")
    threshold: Threshold = Field(0.8, description="When to fold: a share of the room, tokens, or auto (when it pays).")
    cache_lifetime: Seconds = Field(3600, gt=0, description="How long a prompt is cached, if the request does not say.")
    threshold_cap: Positive = Field(200_000, description="The most tokens that a share can mean.")
    target: ShareOrTokens | None = Field(None, description="The size after a fold. Unset: 3/8 of the threshold.")
    window: Positive | None = Field(None, description="The model's window. Unset: it is found.")
    reserve: Tokens = Field(8000, description="Tokens kept for the answer, if the request sets no output limit.")
    keep_recent: Positive | None = Field(None, description="The most messages that sliding_window keeps.")
    protected_tools: Names = Field((), description="Tools whose results are pruned last, and that stay whole.")
    fold_tools: Annotated[Literal["off", "crowded", "always"], BeforeValidator(_always_for_on)] = Field(
        "crowded", description="When tool definitions are shortened: off, crowded (at a fold) or always."
    )
    compression_min_gain_pct: Percent = Field(5, le=100, description="Skip a fold that saves less, if the prompt fits.")
    compression_max_attempts: int = Field(3, ge=1, le=10, description="Tries at one request, and at one summary.")
    summary_model: Annotated[str | None, BeforeValidator(_model_or_none)] = Field(
        None, description="The model that writes summaries, or none. Unset: the request's."
    )
    summary_upstream: str | None = Field(None, description="The upstream of summary_model. Unset: the request's.")
    summary_mode: Annotated[Literal["anchored", "regenerate"], BeforeValidator(word)] = Field(
        "anchored", description="Merge each new span into the summary, or rewrite it whole."
    )
    summary_prompt: str | None = Field(None, description="Replaces the instruction that asks for a summary.")
    summary_focus: str | None = Field(None, description="What a summary should dwell on.")
    summary_deadline: Seconds = Field(60, le=600, description="How long a request waits for a side call, if it does.")
    intake: Annotated[Literal["keep", "slim", "delegate"], BeforeValidator(word)] = Field(
        "keep", description="What happens to a large tool result as it arrives."
    )
    intake_cap: Positive = Field(4000, description="A larger result is clipped by slim, or read by delegate.")
    recall: bool | None = Field(None, description="Bring back folded passages. Unset: on for smart and retrieve.")
    recall_tokens: Positive = Field(2000, description="The most that recall adds to one message.")
    lookups: bool | None = Field(None, description="Let the model look things up. Unset: on for smart and retrieve.")
    lookup_tokens: Positive = Field(3000, description="The most that one look-up brings back.")
    embedding_model: str | None = Field(None, description="Adds vector search to recall.")
    commands: bool = Field(True, description="Answer /context commands.")
    native_compact: bool = Field(True, description="Leave /responses/compact to a provider that has it.")
    shadow: bool = Field(False, description="Forward the original, and report what would have happened.")
    rollout: Annotated[Amount, AfterValidator(_share)] = Field(
        1, description="The share of conversations that is compacted. The rest are in shadow mode."
    )

    def under(self, *layers: "Policy") -> Self:
        """This policy, overruled by whatever each later one sets."""
        values = self.given()
        for layer in layers:
            values |= layer.given()
        return self.model_validate(values)

    @property
    def enforced(self) -> bool:
        """Whether every request is made to fit the window. If not, folds happen only on demand, or never."""
        return self.auto_compact and not self.shadow and self.strategy != "off"

    def for_conversation(self, id: str) -> Self:
        """In shadow mode if the conversation is outside the rollout. Raising `rollout` takes none out of it."""
        place = int(id[:8], 16) / 16**8  # an id is a hash in hexadecimal, so this is spread evenly from 0 to 1
        return self if place < self.rollout else self._shadowed

    @cached_property
    def _shadowed(self) -> Self:
        return self.under(Policy(shadow=True))

    @cached_property
    def fold_settings_hash(self) -> str:
        return fingerprint(*(f"{name}={getattr(self, name)}" for name in _SHAPING))
