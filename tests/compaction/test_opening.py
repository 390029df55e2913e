"""The instructions with which a client opens its history stay ahead of the note, where a cache can keep them."""

import json
from itertools import pairwise

import pytest

from foldline.dialects.anthropic import messages
from foldline.dialects.table import DIALECTS
from tests.agents.examples import BAN, picture, reminder, text
from tests.compaction.folding import at_once, prompts
from tests.histories import assistant, big, result, tool_loop, turns, user

every_api = pytest.mark.parametrize("dialect", DIALECTS, ids=lambda dialect: dialect.NAME)

RULES = reminder(f"Contents of /repo/CLAUDE.md:\n\n{big(500, 'rule')}")
SKILLS = reminder("The following skills are available: release.")
FIRST = user([text(SKILLS), text(RULES), text("Tidy the archive.")])
NEXT_TASK = [assistant(), user("Now the attic.")]
MARKER = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}


@every_api
@pytest.mark.parametrize("then", [[], NEXT_TASK], ids=["first request live", "first request folded"])
def test_every_folded_prompt_starts_with_the_opening_and_holds_it_once(dialect, then):
    history = [FIRST, *then, *tool_loop(45)]
    folded = [prompt for prompt in prompts(turns(history), dialect=dialect, agent="claude") if prompt.note]
    assert len({prompt.checkpoint.folded_at for prompt in folded}) > 1
    for prompt in folded:
        assert f"{SKILLS}\n{RULES}\n\n<past_turns>" in prompt.text and prompt.text.count("rule 7 ") == 1
        assert ("Now the attic." if then else "Tidy the archive.") in prompt.after_the_note


@every_api
@pytest.mark.parametrize("answer", [[], [assistant("Got it. Thanks for the context!")]], ids=["alone", "acknowledged"])
def test_messages_of_their_own_stay_and_roles_alternate(dialect, answer):
    rules = f"# AGENTS.md instructions for /repo\n\n<INSTRUCTIONS>\n{big(500, 'rule')}\n</INSTRUCTIONS>"
    history = [user(rules), *answer, user("Tidy the archive."), *NEXT_TASK, *tool_loop(30)]
    before, after = prompts([history[: 2 + len(answer)], history], dialect=dialect, agent="codex")
    assert after.text.startswith(before.text.partition(rules)[0] + rules)
    assert after.note and after.text.count("rule 7 ") == 1
    roles = [item.get("role") for item in after.body[dialect.HISTORY]]
    assert ("user", "user") not in pairwise(roles)


def test_a_mode_and_rules_that_were_replaced_are_no_part_of_it():
    newer = user([text(reminder("Contents of /repo/CLAUDE.md:\n\nUse tabs.")), text("Go on.")])
    for first, later in (([reminder(BAN)], user()), ([RULES], newer)):
        history = [user([*map(text, first), text("Tidy it.")]), assistant(), later, *NEXT_TASK, *tool_loop(30)]
        assert "<system-reminder>" not in at_once(history, agent="claude").text.partition("<past_turns>")[0]


def test_a_first_request_keeps_its_picture():
    prompt = at_once([user([text(RULES), text("Copy this."), picture("mockup")]), *tool_loop(30)], agent="claude")
    assert "mockup.png" in prompt.after_the_note and prompt.text.count("rule 7 ") == 1


def test_an_opening_that_would_crowd_a_small_window_goes_into_the_note():
    first = user([text(reminder(f"Contents of /repo/CLAUDE.md:\n\n{big(3000, 'rule')}")), text("Tidy it.")])
    prompt = at_once([first, *NEXT_TASK, *tool_loop(30)], agent="claude")
    assert "rule 0 " in prompt.note and prompt.size < prompt.budget.threshold


@pytest.mark.parametrize(("markers", "after_the_fold"), [(0, 0), (1, 2), (3, 4), (4, 4)])
def test_it_gets_a_cache_marker_like_the_clients_if_one_is_free(markers, after_the_fold):
    work = tool_loop(30, 9)
    for index in range(markers):
        work[-1 - 2 * index] = result([text("ok") | MARKER])
    body = at_once([FIRST, *NEXT_TASK, *tool_loop(30), *work], dialect=messages, agent="claude").body
    assert json.dumps(body).count("cache_control") == after_the_fold
    if after_the_fold > markers:
        assert body["messages"][0]["content"][0] == text(f"{SKILLS}\n{RULES}") | MARKER
