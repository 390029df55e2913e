"""What test_coding_agents.py shows with the real agents, on small requests of their shapes."""

import json
from itertools import pairwise

import httpx
import pytest

from tests.clients.shapes import FOLDER, RULE, SESSION, SHAPES
from tests.clients.task import NO_SUMMARY, TASK, page, seal
from tests.dialects.formats import FORMATS
from tests.dialects.replies import Reply

STEPS = [(f"cat page{number}.txt", page(number, 400)) for number in range(1, 25)]


@pytest.fixture
def play(strict, root, request):
    """Sends an agent's request after each step. Gives how many of them folded, and the prompts that were forwarded."""

    def play(name, steps, policy=NO_SUMMARY):
        api, headers, body = SHAPES[name]
        headers = headers | policy | {"X-Compaction-Window": "5000", "x-api-key": request.node.name}
        with httpx.Client(base_url=f"{root}/v1", headers=headers, timeout=60) as client:
            bodies = (body(steps[:n]) | {"model": name} for n in range(len(steps) + 1))
            answers = [client.post(FORMATS[api].path, json=body).raise_for_status() for body in bodies]
        assert not strict.refusals
        folds = sum(answer.headers["x-compaction-action"] == "compacted" for answer in answers)
        return folds, [FORMATS[api].prompt(seen.body) for seen in strict.seen]

    strict.window = 5000
    return play


@pytest.mark.parametrize("name", SHAPES)
def test_the_prefix_holds_between_folds_and_the_task_outlives_them(play, name):
    folds, prompts = play(name, STEPS)
    stable = [prompt[:-1] if name == "aider" else prompt for prompt in prompts]  # its reminder is always last
    assert 2 <= folds == sum(later[: len(earlier)] != earlier for earlier, later in pairwise(stable))
    for needed in (TASK, RULE, FOLDER):
        assert all(needed in json.dumps(prompt) for prompt in prompts), needed


@pytest.mark.parametrize("name", [name for name in SHAPES if name != "aider"])
def test_a_look_up_brings_a_folded_passage_back(play, name):
    words = "foldline recall: seal of page 2"
    _, prompts = play(name, [*STEPS, (f"echo '{words}'", words)])
    before, answered = map(json.dumps, prompts[-2:])
    assert "foldline recall:" in before
    assert f"page 2 is {seal(2)}" not in before
    assert f"page 2 is {seal(2)}" in answered


@pytest.mark.parametrize("name", ["claude", "codex", "opencode"])
def test_a_conversation_is_listed_under_the_agents_id(play, root, name):
    play(name, STEPS[:2])
    listed = httpx.get(f"{root}/foldline/api/conversations").json()["conversations"]
    assert {entry["label"] for entry in listed if entry["model"] == name} == {SESSION}


def test_a_summary_is_written_from_the_cache_and_used_although_claude_codes_billing_line_changes(play, strict):
    strict.script = lambda body: Reply("## Progress\n- The early pages needed no change.")
    _, prompts = play("claude", STEPS, {"X-Compaction-Strategy": "summarize"})
    assert len(prompts) > len(STEPS) + 1
    assert all("tools" in seen.body for seen in strict.seen)  # a summary that is written from a transcript has none
    assert "The early pages needed no change." in json.dumps(prompts[-1])
