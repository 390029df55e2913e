"""The baseline of a known agent is what that agent would have paid alone."""

from dataclasses import replace

import pytest

from foldline.core.checkpoint import BLANK_CHECKPOINT, Checkpoint
from foldline.core.usage import Usage
from foldline.reports.counting.figures import figures_of
from foldline.reports.events import Turn
from tests.histories import big, calls, read, result, user
from tests.programs import until
from tests.reports.examples import summed, turn


def money(*events):
    return figures_of(summed(*events)).money


def agent_run(results, **fields):
    """Claude Code's turns as it reads these texts. The first eight are folded once the ninth has been read."""
    history, events = [user("Tidy up.")], []
    for text in results:
        history += [calls("Read"), result(text)]
        conversation = replace(read(history), agent="claude")
        checkpoint = Checkpoint(start=17, folded_at=19) if len(history) >= 19 else BLANK_CHECKPOINT
        size = checkpoint.size(conversation)
        sizes = {"before": conversation.tokens, "after": size, "usage": Usage(size), "budget": 10**6}
        events.append(turn(conversation=conversation, checkpoint=checkpoint, **sizes | fields))
    return events


FILES = [big(1000, f"file{n}") for n in range(20)]


def test_the_baseline_compacts_where_the_agent_really_does():
    run = agent_run(FILES, client_compacts_at=12_000)
    assert money(*run).baseline == money(*agent_run(FILES, budget=12_000)).baseline
    assert money(*run).baseline < 0.9 * money(*agent_run(FILES)).baseline


def test_the_baseline_is_not_billed_for_what_a_fold_made_the_agent_read_again():
    undisturbed = money(*agent_run(FILES))
    rereading = money(*agent_run([*FILES[:10], *FILES[:4], *FILES[10:]]))
    assert rereading.paid.total > 1.3 * undisturbed.paid.total
    assert rereading.baseline == pytest.approx(undisturbed.baseline, rel=0.02)


@pytest.mark.parametrize(
    ("headers", "size"),
    [
        ({"user-agent": "claude-cli/2.1"}, 167_000),
        ({"user-agent": "claude-cli/2.1", "anthropic-beta": "context-1m-2025-08-07"}, None),
        ({"user-agent": "codex_cli_rs/0.177"}, 244_800),
        ({}, None),
    ],
)
def test_a_turn_says_where_its_client_would_compact(start, headers, size):
    client = start()
    client.chat([user()], headers).raise_for_status()
    [served] = until(lambda: [event for event in client.events if isinstance(event, Turn)])
    assert served.client_compacts_at == size
