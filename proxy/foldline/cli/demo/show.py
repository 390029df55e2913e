"""Playing the story and reporting on it. Its figures come from the admin API, as the dashboard's do."""

import contextlib
import signal
import threading
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from foldline.cli.admin_client import AdminClient
from foldline.cli.demo.standin import MODEL, WINDOW, StandIn, serving
from foldline.cli.demo.story import story
from foldline.cli.output import progress, say, table
from foldline.cli.own_proxy import OwnProxy, own_proxy
from foldline.cli.waiting import wait_for_ctrl_c
from foldline.config.policy import Policy
from foldline.config.settings import ModelSettings, Settings
from foldline.core.conversation import Conversation
from foldline.core.errors import InputError
from foldline.costs.billing import TYPICAL_PRICE, dollars
from foldline.dialects import chat, wire
from foldline.evaluation.probes.facts import Facts
from foldline.evaluation.recordings import Recording
from foldline.reports.events import Event, Turn
from foldline.reports.views import ConversationReport

LABEL = "demo: seven billing bugs"
POLICY = Policy(threshold="auto")  # as `foldline run` has it for an agent
PAUSE = 0.04  # seconds between turns, in which a real agent would run its tool and a summary can arrive
STORE_TIMEOUT = 2  # seconds, the most allowed; if a slow disk passed for a failed store, the report would lack turns
KEPT = {"user": "sentences that the user typed", "files": "changed files", "errors": "errors that came up"}


@dataclass(slots=True)
class _Watch:
    turns: list[Turn] = field(default_factory=list)
    turned: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(0))

    def __call__(self, event: Event) -> None:
        if isinstance(event, Turn):
            self.turns.append(event)
            self.turned.release()


def run(port: int | None, *, stay: bool) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the store is removed either way
    say("A scripted coding agent fixes seven bugs, through a real Foldline.", "bold")
    say(f"The model is a stand-in on this machine, with a window of {WINDOW:,} tokens.")
    say("Foldline folds when that pays (threshold: auto).\n")
    model, watch, recording = StandIn(), _Watch(), story()
    with ExitStack() as stack:
        store = Path(stack.enter_context(TemporaryDirectory(prefix="foldline-")), "state.db")
        prices = {MODEL: ModelSettings(price=TYPICAL_PRICE)}
        upstream = stack.enter_context(serving(model))
        settings = Settings(
            upstream=upstream, store=f"sqlite:///{store}", store_timeout=STORE_TIMEOUT, models=prices, context=POLICY
        )
        proxy = _start(stack, settings, port, watch)
        _play(recording, proxy.origin, watch)
        assert model.prompt
        admin = AdminClient(proxy.origin, proxy.token)
        _report(admin.read(ConversationReport, admin.path_of(LABEL)))
        _report_kept(recording.conversation(MODEL), watch.turns[-1], model.prompt)
        if stay:
            say(f"\nThe dashboard is at {proxy.dashboard}\nCtrl-C stops it.", "bold")
            wait_for_ctrl_c()
            say()


def _start(stack: ExitStack, settings: Settings, port: int | None, watch: _Watch) -> OwnProxy:
    if port is None:
        with contextlib.suppress(InputError):
            return stack.enter_context(own_proxy(settings, settings.port, [watch]))
    return stack.enter_context(own_proxy(settings, port or 0, [watch]))


def _play(recording: Recording, origin: str, watch: _Watch) -> None:
    lengths = recording.turns()
    headers = {"content-type": "application/json", "x-conversation-id": LABEL}
    with (
        httpx.Client(base_url=f"{origin}/v1", headers=headers, timeout=60, trust_env=False) as http,
        progress(len(lengths), "turns") as advance,
    ):
        for number, length in enumerate(lengths, 1):
            body = wire.encode({"model": MODEL, **recording.fields, "messages": recording.messages[:length]})
            http.post(chat.PATH, content=body).raise_for_status()
            watch.turned.acquire()
            turn = watch.turns[-1]
            if turn.cause:
                say(f"Turn {number:>3}: folded {turn.unfolded:,} tokens into {turn.after:,}", stderr=True)
            advance()
            time.sleep(PAUSE)


def _report(report: ConversationReport) -> None:
    """These are the dashboard's figures."""
    figures, money = report.figures, report.figures.money
    assert money
    tokens = figures.tokens_forwarded + figures.side_call_tokens
    rows = [("With Foldline", f"{tokens:,}", dollars(money.paid.total), "")]
    alternatives = (
        ("An agent that compacts for itself", tokens + figures.saved_against_baseline, money.baseline),
        ("An endless window", figures.tokens_received, money.uncompacted),
    )
    for name, its_tokens, cost in alternatives:
        rows.append((name, f"{its_tokens:,}", dollars(cost), f"{1 - money.paid.total / cost:.0%}"))
    say()
    table(("", "tokens", "cost", "Foldline saves"), rows)
    rates = f"${TYPICAL_PRICE.input:g} in and ${TYPICAL_PRICE.output:g} out per million tokens"
    say(f"At {rates}, with caching and any summaries.", "dim")
    say(f"\n{figures.requests_past_overflow} of the {figures.requests} turns would not have fitted as they came.")


def _report_kept(original: Conversation, last: Turn, prompt: Conversation) -> None:
    folded = last.checkpoint.start if last.checkpoint else 0
    checks = Facts(original).check(prompt, about=folded, asked=len(last.conversation or ()))
    say(f"From the {folded} folded messages, the model's last prompt still held:")
    for kind, words in KEPT.items():
        say(f"  {checks[kind].asked - len(checks[kind].lost)} of {checks[kind].asked} {words}")
