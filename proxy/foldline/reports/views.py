"""What the admin API answers. Sizes are in tokens, money in US dollars, and what is not known is null."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

EventKind = Literal[
    "auto_compact",
    "manual_compact",
    "overflow_detected",
    "shadow_compact",
    "clear",
    "degraded",
    "summary",
    "delegate",
    "embedding",
]


class Paid(BaseModel):
    input: float = Field(description="The part of the prompts that was neither read from the cache nor written to it")
    cache_read: float
    cache_write: float
    output: float
    side_calls: float = Field(description="Summaries, delegated reading and embeddings")
    total: float


class Money(BaseModel):
    paid: Paid
    uncompacted: float = Field(description="What the clients' own requests would have cost, with the same caching")
    net: float = Field(description="Uncompacted less paid. Negative where compacting has cost more than it saved")
    estimated_requests: int = Field(description="Answers that came with no usage, whose cost is an estimate")
    unpriced_calls: int = Field(description="Calls left out of these sums, because their model's price is unknown")


class Figures(BaseModel):
    requests: int
    tokens_received: int
    tokens_forwarded: int
    tokens_saved: int
    shadow_tokens_saved: int = Field(description="What requests in shadow mode would have saved")
    tokens_cached: int
    cache_hit_rate: float | None = Field(description="Cached share of the prompt tokens that the upstream reported")
    folds: int
    overflows_recovered: int
    degraded_requests: int
    side_calls: int
    requests_past_overflow: int = Field(description="Served although the client's own request was over the budget")
    rework_calls: int = Field(description="Tool calls repeated after their result was folded away")
    money: Money | None = Field(description="Null if no call had a known price")


class TotalsRow(BaseModel):
    tenant: str
    model: str
    figures: Figures


class Totals(BaseModel):
    since: datetime
    overall: Figures
    rows: list[TotalsRow] = Field(description="By tenant and model, the busiest first")


class Point(BaseModel):
    """One request."""

    time: datetime
    received: int = Field(description="The size of the client's request")
    forwarded: int = Field(description="In shadow mode, what would have been")
    threshold: int | None
    budget: int | None
    folded: bool


class Happening(BaseModel):
    time: datetime
    event: EventKind
    detail: str = Field(description="A fold's strategy, a side call's outcome, or what was degraded")
    tokens_before: int | None = Field(description="Of a fold")
    tokens_after: int | None
    tokens_saved: int | None


class ConversationRow(BaseModel):
    id: str
    label: str = Field(description="The client's X-Conversation-Id, else the id")
    tenant: str
    model: str
    strategy: str
    shadow: bool
    latest: Point
    figures: Figures


class ConversationPage(BaseModel):
    conversations: list[ConversationRow] = Field(description="The most recently active first")
    next: str | None = Field(description="The `cursor` of the next page, if there is one")


class ConversationReport(ConversationRow):
    turns: list[Point] = Field(description="The latest requests, oldest first")
    events: list[Happening] = Field(description="The latest events, oldest first")
    note: str | None = Field(description="What stands in for the folded steps; null if there is none or it is hidden")
    note_hidden: bool
    fold_requested: bool = Field(description="The next request will fold")
