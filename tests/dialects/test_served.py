"""Each dialect through the real server, against a provider that refuses whatever a rewrite can break."""

import base64
import json
import re

import httpx
import pytest

from tests.dialects.formats import FORMATS, markers_of
from tests.dialects.replies import Reply
from tests.histories import assistant, big, calls, recorded, result, tool_loop, turns, user

each_format = pytest.mark.parametrize("name", FORMATS)


@pytest.fixture
def post(root, request):
    """Sends a body as one test's own caller and model. The keywords are policy fields."""
    with httpx.Client(base_url=f"{root}/v1", headers={"authorization": "Bearer k"}, timeout=60) as client:

        def post(path, body, **policy):
            policy = {"window": 4000, "summary-model": "none"} | policy
            headers = {f"X-Compaction-{name}": str(value) for name, value in policy.items() if value}
            return client.post(path, json=body | {"model": request.node.name}, headers=headers)

        yield post


def send(post, name, history, fields=None, **policy):
    body = FORMATS[name].convert({"messages": history, "max_tokens": 500}) | (fields or {})
    return post(FORMATS[name].path, body, **policy)


def action(response):
    return response.headers["X-Compaction-Action"]


def with_adjacent_answers_joined(history):
    """Two answers in a row are two steps in Chat Completions but one in the other APIs, and so fold differently."""
    joined = []
    for message in history:
        if joined and joined[-1]["role"] == message["role"] == "assistant":
            texts = joined.pop()["content"], message["content"]
            message = message | {"content": "\n".join(filter(None, texts))}
        joined.append(message)
    return joined


def test_a_recorded_conversation_folds_alike_in_every_dialect(post, strict):
    recording = with_adjacent_answers_joined(recorded("coding/opencode-guideai")["messages"])
    requests, strict.window = turns(recording)[:80], 40_000
    folds, facts = {}, {}
    for name in FORMATS:
        actions = [action(send(post, name, history, window=strict.window)) for history in requests]
        folds[name] = [turn for turn, done in enumerate(actions) if done == "compacted"]
        facts[name] = set(re.findall(r"\w+(?:[/.]\w+)+", json.dumps(strict.seen[-1].body).replace("\\n", " ")))
        print(name, folds[name], len(facts[name]), len(facts[name] & facts["chat"]))
    assert not strict.refusals
    assert len(folds["chat"]) >= 2
    for name in FORMATS:
        assert folds[name] == pytest.approx(folds["chat"], abs=2)
        assert len(facts[name] & facts["chat"]) >= 0.9 * len(facts["chat"])


def test_a_custom_call_keeps_its_output_and_reasoning_keeps_what_it_led_to(post, strict):
    history = [user("Patch them all.")]
    for n in range(30):
        history += [
            {"type": "reasoning", "id": f"rs_{n}", "summary": [{"type": "summary_text", "text": big(n * 9)}]},
            {"type": "message", "id": f"msg_{n}", **assistant(f"Patch {n}.")},
            {"type": "custom_tool_call", "id": f"fc_{n}", "call_id": f"c{n}", "name": "patch", "input": big(50)},
            {"type": "custom_tool_call_output", "call_id": f"c{n}", "output": big(200)},
        ]
        assert post("/responses", {"input": history}).status_code == 200
    assert 1 < len(strict.seen[-1].body["input"]) < len(history) / 3


def converse(post, history, steps, **policy):
    for n in range(steps):
        response = post(
            "/messages", {"messages": history, "max_tokens": 500, "thinking": {"type": "adaptive"}}, **policy
        )
        assert response.status_code == 200, response.text
        blocks = response.json()["content"]
        answer = {"type": "tool_result", "tool_use_id": blocks[-1]["id"], "content": big(300, f"f{n}")}
        history += [assistant(blocks), user([answer])]


@pytest.mark.parametrize("strategy", ["smart", "prune_tools", "truncate"])
def test_signed_thinking_is_never_refused(post, strict, strategy):
    strict.script = lambda body: Reply("Reading.", "read", {})
    converse(post, [user("Read on.")], 25, strategy=strategy)
    assert not strict.refusals


def test_thinking_signed_over_a_lost_checkpoint_is_removed_after_one_refusal(post, strict):
    strict.script, history = lambda body: Reply("Reading.", "read", {}), [user("Read on.")]
    converse(post, history, 14)
    strict.window = 50_000
    converse(post, history, 4, window=strict.window)  # a larger window brings the history back
    assert len(strict.refusals) == 1


def test_four_markers_of_mixed_lives_stay_legal_and_lose_no_checkpoint(post, strict):
    def marked(block, ttl):
        return block | {"cache_control": {"type": "ephemeral", "ttl": ttl}}

    actions = []
    for history in turns([user("Read on."), *tool_loop(25)])[2:]:
        body = FORMATS["messages"].convert({"messages": history})
        body["system"] = [marked({"type": "text", "text": "Be brief."}, "1h")]
        for position, ttl in ((0, "1h"), (-3, "5m"), (-1, "5m")):
            body["messages"][position]["content"] = [marked(body["messages"][position]["content"][0], ttl)]
        actions.append(action(post("/messages", body)))
        assert list(markers_of(strict.seen[-1].body["messages"][-1])) == [{"type": "ephemeral", "ttl": "5m"}]
    assert not strict.refusals
    assert actions.count("reused") > 3 * actions.count("compacted") > 0


@pytest.mark.parametrize("counts", [True, False], ids=["by the provider", "by Foldline"])
def test_count_tokens_counts_what_would_be_forwarded(post, strict, counts):
    strict.counts = counts
    body = FORMATS["messages"].convert({"messages": [user("Read on."), *tool_loop(40)]})
    counted = post("/messages/count_tokens", {"messages": body["messages"]}, reserve=body["max_tokens"]).json()[
        "input_tokens"
    ]
    assert action(post("/messages", body)) == "compacted"
    assert counted == pytest.approx(strict.seen[-1].size, rel=0.1)


def test_native_compaction_passes_through(post, strict):
    native, trigger = {"type": "compaction", "encrypted_content": "c2VhbA=="}, {"type": "compaction_trigger"}
    history = FORMATS["responses"].convert({"messages": [user("Read on."), *tool_loop(40)]})["input"]
    assert post("/responses", {"input": [native, *history, trigger]}).status_code == 200
    assert [strict.seen[-1].body["input"][n] for n in (0, -1)] == [native, trigger]
    for fields in ({"previous_response_id": "resp_unknown"}, {"context_management": [{"type": "compaction"}]}):
        assert action(post("/responses", {"input": history, **fields})) == "bypassed"
        assert strict.seen[-1].body["input"] == history


def test_foldline_compacts_for_a_provider_that_cannot(post, strict):
    history = FORMATS["responses"].convert({"messages": [user("Never delete X-4417."), *tool_loop(8)]})["input"]
    output = post("/responses/compact", {"input": history}).json()["output"]
    assert "X-4417" in str(output)
    assert len(str(output)) < len(str(history)) / 2
    assert post("/responses", {"input": [*output, user()]}).status_code == 200


def test_a_string_for_an_input_is_forwarded_as_it_is(post, strict):
    assert action(post("/responses", {"input": "Hello."})) == "none"
    assert strict.seen[-1].body["input"] == "Hello."


def test_a_string_for_an_input_may_be_a_command(post, strict):
    assert "Recent steps" in post("/responses", {"input": "/context stats"}).text
    assert strict.seen == []


def test_a_command_that_shares_its_message_with_results_is_left_out_later(post, strict):
    body = FORMATS["messages"].convert({"messages": [user("Read on."), *tool_loop(1)]})
    *earlier, results = body["messages"]
    asked = [*earlier, user([*results["content"], {"type": "text", "text": "foldline: stats"}])]
    answer = post("/messages", body | {"messages": asked}).json()["content"]
    assert post("/messages", body | {"messages": [*asked, assistant(answer), user()]}).status_code == 200
    assert [seen.body["messages"] for seen in strict.seen] == [[*earlier, results, user()]]


@each_format
def test_an_overflow_is_recovered_unseen_even_after_the_opening_events(post, strict, name):
    response = send(post, name, [user("Read on."), *tool_loop(16)], {"stream": True}, window=None)
    assert (response.status_code, action(response)) == (200, "recovered")
    assert strict.refusals[0] == "overflow"
    assert "Done." in response.text
    assert "refused" not in response.text
    assert "error" not in response.text


@each_format
def test_a_screenshot_is_forwarded_unchanged(post, strict, name):
    data = base64.b64encode(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\3\0\0\0\2\0" + bytes(1_500_000)).decode()
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}
    assert action(send(post, name, [user([image]), calls("look"), result(), assistant(), user()])) == "none"
    assert data in str(strict.seen[-1].body)


@each_format
def test_a_summary_is_asked_for_in_the_dialect_of_the_request(post, strict, name):
    sections = ("Intent", "File modifications", "Decisions", "Next steps")
    story = "\n".join(f"## {section}\nRead the files of Zanzibar." for section in sections)
    strict.script = lambda body: Reply(story)
    for history in turns([user("Read on."), *tool_loop(14)]):
        assert send(post, name, history, strategy="summarize", **{"summary-model": None}).status_code == 200
    assert not strict.refusals
    assert {seen.path for seen in strict.seen if seen.size} == {f"/v1{FORMATS[name].path}"}
    assert "Zanzibar" in str(strict.seen[-1].body)
