"""Against a real model with a window of 1,024 tokens, such as llama-server with `-c 1024`. No window is configured."""

import os

import openai
import pytest

URL = os.environ.get("FOLDLINE_TEST_MODEL_URL")
pytestmark = pytest.mark.skipif(not URL, reason="set FOLDLINE_TEST_MODEL_URL to a model's base URL")
PLACES = ["Lisbon", "Oslo", "Quito", "Hanoi", "Accra", "Perth", "Riga", "Cusco", "Split", "Kyoto"]


def ask(sdk, history):
    model = sdk.models.list().data[0].id
    raw = sdk.chat.completions.with_raw_response.create(model=model, messages=history, max_tokens=24, stream=True)
    return "".join(chunk.choices[0].delta.content or "" for chunk in raw.parse() if chunk.choices), raw.headers


def converse(client, until):
    sdk, history, seen = openai.OpenAI(base_url=f"{client.origin}/v1", api_key="none", max_retries=0), [], []
    while not seen or not until(seen):
        day = len(seen) + 1
        diary = (
            f"On day {day} we walked {day + 4} km through {PLACES[day % 10]}, ate by the market, and slept well. " * 5
        )
        history.append({"role": "user", "content": f"{diary}Say something short about day {day}."})
        answer, headers = ask(sdk, history)
        assert answer
        history.append({"role": "assistant", "content": answer})
        seen.append(headers)
    print(
        *(
            f"{h['x-compaction-action']} {h['x-compaction-tokens-before']}>{h['x-compaction-tokens-after']}"
            for h in seen
        )
    )
    return history, seen


def folds(seen):
    return [headers for headers in seen if headers["x-compaction-action"] == "compacted"]


def test_a_conversation_of_three_windows_works_through_foldline_and_fails_without(start):
    client = start({"summary_model": None}, upstream=URL)
    history, seen = converse(client, lambda seen: int(seen[-1]["x-compaction-tokens-before"]) > 3 * 1024)
    assert len(folds(seen)) >= 3
    with pytest.raises(openai.BadRequestError, match="context size"):
        ask(openai.OpenAI(base_url=URL, api_key="none"), history[:-1])


def test_summarize_runs_through_two_folds(start):
    client = start({"summary_model": None, "strategy": "summarize", "summary_deadline": "5m"}, upstream=URL)
    converse(client, lambda seen: len(folds(seen)) == 2)
    outcomes = [event.outcome for event in client.events if hasattr(event, "outcome")]
    checkpoint = [event.checkpoint for event in client.events if hasattr(event, "checkpoint")][-1]
    print(outcomes, checkpoint.note, sep="\n")
    assert "ok" in outcomes
    assert checkpoint.summary.text


def test_a_system_prompt_of_four_fifths_of_the_window_costs_no_request_its_answer(start):
    """No request has an output limit, so any room for the answer is Foldline's own guess."""
    client = start({"summary_model": None}, upstream=URL)
    sdk = openai.OpenAI(base_url=f"{client.origin}/v1", api_key="none", max_retries=0)
    model = sdk.models.list().data[0].id
    rules = "You are a helpful assistant. Be kind, and answer in one short sentence. " * 51
    history, answers, prompts, actions = [{"role": "system", "content": rules}], [], [], []
    trips = [f"Today I visited {place}. Which city did I just visit?" for place in PLACES * 2]
    for said in ["My name is Ada.", "What is my name?", *trips]:
        history.append({"role": "user", "content": said})
        raw = sdk.chat.completions.with_raw_response.create(model=model, messages=history, temperature=0, stop=["."])
        completion = raw.parse()
        answers.append(completion.choices[0].message.content)
        prompts.append(completion.usage.prompt_tokens)
        actions.append(raw.headers["x-compaction-action"])
        history.append({"role": "assistant", "content": answers[-1]})
    print(*zip(actions, prompts, answers, strict=True), sep="\n")

    assert min(prompts) >= 0.8 * 1024
    assert (actions[1], "Ada" in answers[1]) == ("none", True)
    assert sum(action in ("compacted", "recovered") for action in actions) >= 2
    right = [place in answer for place, answer in zip(PLACES * 2, answers[2:], strict=True)]
    assert sum(right) >= 18  # a model of this size may repeat its previous answer now and then
    for turn in (event for event in client.events if hasattr(event, "checkpoint")):
        assert turn.checkpoint.start < len(turn.conversation)
