"""What the admin API answers. Sizes are in tokens, money in US dollars, and what is not known is null."""

from datetime import date, datetime
from typing import Literal

from pydantic import BaseModel, Field

EventKind = Literal[
    "auto_compact",
    "manual_compact",
    "overflow_detected",
    "shadow_compact",
    "fold_declined",
    "clear",
    "degraded",
    "summary",
    "delegate",
    "embedding",
    "lookup",
    "failed",
]
AdviceCode = Literal[
    "client_compacts_first",
    "client_trims",
    "history_rewritten",
    "chain_relayed",
    "relayed",
    "window_unknown",
    "summaries_failing",
    "no_cache_hits",
]
Order = Literal["time", "cost", "saving"]


class Paid(BaseModel):
    input: float = Field(description="The part of the prompts that was neither read from the cache nor written to it")
    cache_read: float
    cache_write: float
    output: float
    side_calls: float = Field(description="Summaries, delegated reading and embeddings")
    total: float


class Money(BaseModel):
    paid: Paid
    baseline: float = Field(description="What a client that compacts for itself would have paid")
    saved: float = Field(description="Baseline less paid. Negative where Foldline has cost more than it saved")
    uncompacted: float = Field(description="What the clients' own requests would have cost in an endless window")
    net: float = Field(description="Uncompacted less paid")
    estimated_requests: int = Field(description="Answers that came with no usage, whose cost is an estimate")
    unpriced_calls: int = Field(description="Calls left out of these sums, because their model's price is unknown")


class Projection(BaseModel):
    """What the requests in shadow mode would have come to, had they been compacted. It leaves out side calls."""

    requests: int
    folds: int
    tokens_saved: int
    paid: float | None = Field(description="What these requests did cost")
    saved: float | None = Field(description="How much less they would have cost")


class Figures(BaseModel):
    requests: int
    failed_requests: int = Field(description="Answered with an error. They add no tokens, and save nothing")
    tokens_received: int
    tokens_forwarded: int
    side_call_tokens: int
    tokens_saved: int = Field(description="Received, less forwarded and side calls")
    saved_against_baseline: int = Field(description="Tokens saved against a client that compacts for itself")
    shadow_tokens_saved: int = Field(description="What requests in shadow mode would have saved")
    tokens_cached: int
    cache_hit_rate: float | None = Field(description="Cached share of the prompt tokens that the upstream reported")
    folds: int
    lookups: int = Field(description="Times that the model asked for something which had been left out")
    overflows_recovered: int
    degraded_requests: int = Field(description="Served without some part of Foldline, such as its store")
    side_calls: int
    requests_past_overflow: int = Field(description="Served although the client's own request was over the budget")
    rework_calls: int = Field(description="Tool calls repeated after their result was folded away")
    money: Money | None = Field(description="Null if no call had a known price")
    projected: Projection | None = Field(description="Null if no request was in shadow mode")


class Group(BaseModel):
    """The conversations that have run in one half of a rollout from their start."""

    conversations: int
    requests: int
    cost_per_turn: float | None = Field(description="Side calls included")
    cost_per_conversation: float | None
    turns_per_conversation: float | None
    rework_per_turn: float | None = Field(description="In shadow mode, repeats whose result a fold would have hidden")
    error_rate: float | None
    seconds_per_turn: float | None = Field(description="The mean time from a request to the end of its answer")


class Comparison(BaseModel):
    """A rollout's two groups, weighted so that both have the same mix of tenants and models."""

    live: Group
    shadow: Group
    left_out: int = Field(
        description="Conversations that were not in one group throughout, or have none to compare with"
    )
    cost_change: float | None = Field(description="Of a turn when compacted: -0.2 is 20% less. Null if too few to tell")
    cost_margin: float | None = Field(description="Half the width of the 95% confidence interval of cost_change")
    verdict: str = Field(description="The same in a sentence")


class Advice(BaseModel):
    """A way in which Foldline is doing nothing, or harm."""

    code: AdviceCode
    problem: str
    remedy: str


class TotalsRow(BaseModel):
    tenant: str
    model: str
    figures: Figures
    advice: list[Advice]


class Totals(BaseModel):
    since: datetime = Field(description="Where the range starts. It is later than was asked if no more is kept")
    until: datetime
    last_day: date = Field(description="The last day of the range")
    first_day: date | None = Field(description="The first day of the range for which there are any totals")
    overall: Figures
    rows: list[TotalsRow] = Field(description="By tenant and model, the busiest first")
    advice: list[Advice] = Field(description="That of all the rows")
    comparison: Comparison | None = Field(description="Null unless there were requests under a `rollout`")
    tenants: list[str] = Field(description="All of them, whichever was asked for")


class ToolRow(BaseModel):
    name: str
    requests: int = Field(description="Those that held its definition")
    tokens: int = Field(description="That its definition took in all of them together")
    called: bool = Field(description="A request's history has held a call to it")


class ToolReport(BaseModel):
    """What tool definitions took of the requests that were served."""

    tokens: int
    paid: float | None = Field(description="At the price of the prompt's start, which is mostly read from the cache")
    never_called_tokens: int
    never_called_paid: float | None
    tools: list[ToolRow] = Field(description="The one that took most first")


class TenantTools(ToolReport):
    tenant: str


class Point(BaseModel):
    """One request."""

    id: str
    request_id: str | None = Field(description="As in X-Foldline-Request-Id and the log")
    time: datetime
    status: int | None
    received: int = Field(description="The size of the client's request")
    forwarded: int = Field(description="In shadow mode, what would have been")
    baseline: int | None = Field(description="What a client that compacts for itself would have sent")
    threshold: int | None
    budget: int | None
    folded: bool


class ConversationEvent(BaseModel):
    time: datetime
    event: EventKind = Field(description="degraded comes once an hour for a reason, embedding only if it failed")
    detail: str = Field(description="A fold's strategy, a side call's outcome, a status, or what was degraded")
    cause: str | None = Field(None, description="Of a fold: threshold, pays, cold_cache, manual, overflow or tools")
    why: str | None = Field(None, description="A fold's cause, or what was degraded, in a sentence")
    turn: str | None = Field(None, description="The id of the turn in which it happened")
    tokens_before: int | None = Field(None, description="Of a fold")
    tokens_after: int | None = None
    tokens_saved: int | None = None


class ConversationRow(BaseModel):
    id: str
    label: str = Field(description="The client's X-Conversation-Id, else the id")
    user: str | None = Field(description="The end user that the latest request named")
    tenant: str
    model: str
    strategy: str
    shadow: bool
    turn_count: int = Field(description="The number of the latest turn")
    latest: Point
    figures: Figures
    advice: list[Advice]


class ConversationPage(BaseModel):
    conversations: list[ConversationRow]
    next: str | None = Field(description="The `cursor` of the next page, if there is one")


class ConversationReport(ConversationRow):
    first_turn: int = Field(description="The number of the first of `turns`")
    turns: list[Point] = Field(description="The latest requests, oldest first")
    events: list[ConversationEvent] = Field(description="The latest events, oldest first")
    note: str | None = Field(description="What stands in for the folded steps; null if there is none or it is hidden")
    note_hidden: bool
    tools: ToolReport | None = Field(description="Null if no request had tools")
    fold_requested: bool = Field(description="The next request will fold")
    fold_refusal: str | None = Field(description="Why a fold would do nothing, judging by the latest request")


class Excerpt(BaseModel):
    message: int = Field(description="Its place among the request's messages, from 1")
    source: str = Field(description="Its role, or for a result its tool")
    tokens: int = Field(description="Of the message as the client sent it")
    sent_tokens: int | None = Field(None, description="Of what the model was sent. Earlier releases did not keep it")
    text: str | None = Field(description="Null in shadow mode, and where notes are hidden")
    replaces: bool = Field(False, description="The text was sent in place of the message, and not ahead of it")
    cut: bool = Field(False, description="The model was sent the whole message, but text is only its start")


class Edits(BaseModel):
    """How a prompt differed from the client's request, apart from the note."""

    recent_from: Excerpt | None = Field(None, description="Where the recent steps began; null if nothing was folded")
    kept: list[Excerpt] = Field([], description="Earlier messages that were sent whole")
    recalled: list[Excerpt] = Field(
        [], description="Passages that were put ahead of a message, or that a look-up found"
    )
    not_found: list[Excerpt] = Field([], description="The answers to look-ups that found nothing")
    stubbed: list[Excerpt] = Field([], description="What was sent in place of a result")


class TurnReport(Point):
    number: int
    conversation: str = Field(description="Its id")
    label: str
    shadow: bool
    command: str | None = Field(description="The `/context` command that Foldline answered in place of the model")
    messages: int | None = Field(description="How many the client sent")
    reached_model: bool = Field(description="False for a command, and if no upstream was reached")
    sent: str = Field(description="Which of the client's messages the model was sent, in sentences")
    not_stored: str | None = Field(description="What the model was sent besides the texts here, in a sentence")
    terse_tools: list[str] = Field(description="Those whose definitions were sent without their prose")
    listed_tools: list[str] = Field(description="Those of which only the name was sent")
    why: str | None = Field(description="Why it folded, if it did")
    degraded: list[str] = Field(description="What it was served without, in sentences")
    lookups: list[str] = Field(description="What the model looked up in this turn")
    note: str | None = Field(description="The note in this prompt")
    note_hidden: bool
    edits: Edits | None = Field(description="Null if the prompt is not known: an older release sent it, or it expired")


class Erased(BaseModel):
    forgotten: int = Field(description="How many conversations")
