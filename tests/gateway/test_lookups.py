import pytest

from foldline.reports.events import Turn
from tests.histories import assistant, big, calls, result, system, tool_loop, user
from tests.standin import action, rewrites, text_of

FACT = "the harbour gate opens at dusk"
BASH = [{"type": "function", "function": {"name": "bash", "parameters": {"type": "object"}}}]
OFFER = "echo 'foldline recall: WORDS'"
READ = [calls("read", path="port.log"), result(f"{big(200)}\n{FACT}\n{big(200, 'late')}")]
FOLDED = [system(), user("Survey the port."), *READ, *tool_loop(12)]


def echo(query="harbour gate"):
    return [calls("bash", command=f"echo 'foldline recall: {query}'"), result(f"foldline recall: {query}")]


def last(standin):
    return text_of(standin.turns[-1].messages[-1])


@pytest.mark.parametrize(
    ("context", "answered"),
    [
        ({}, True),
        ({"strategy": "retrieve"}, True),
        ({"strategy": "truncate"}, False),
        ({"strategy": "truncate", "lookups": True}, True),
        ({"lookups": False}, False),
    ],
)
def test_the_policy_says_whether_lookups_are_offered_and_answered(start, standin, context, answered):
    start(context).play([*FOLDED, *echo()], tools=BASH)
    assert (OFFER in standin.turns[-1].text) == (FACT in last(standin)) == answered
    assert standin.turns[-1].body["tools"] == BASH


def test_nothing_is_offered_to_a_model_that_has_no_way(start, standin):
    start().play(FOLDED)
    assert "foldline" not in standin.turns[-1].text


def test_until_something_is_left_out_an_echo_is_only_an_echo(start, standin):
    history = [*FOLDED[:4], *echo()]
    start().chat(history, tools=BASH)
    assert standin.turns[-1].messages == history


def test_an_answer_is_the_same_on_any_replica_and_after_the_store_is_lost(start, standin, tmp_path):
    history = [*FOLDED, *echo()]
    start().chat(FOLDED, tools=BASH)
    start().chat(history, tools=BASH)
    answer = last(standin)
    start().chat([*history, assistant(), user()], tools=BASH)
    assert rewrites(standin.turns) == 0
    assert action(start(store=f"sqlite:///{tmp_path}/new.db").chat(history, tools=BASH)) == "compacted"
    assert FACT in answer == last(standin)


def test_an_answer_holds_when_the_client_changes_the_end_of_its_history(start, standin):
    client, (call, printed) = start(), echo()
    client.chat(FOLDED, tools=BASH)
    client.chat([*FOLDED, call, result(printed["content"] + "\n<clock>10:01</clock>")], tools=BASH)
    stamped = last(standin)
    for later in ([assistant(), user("Go on. 10:02")], [assistant(), user("Go on."), assistant(), user("More. 10:03")]):
        assert action(client.chat([*FOLDED, call, printed, *later], tools=BASH)) == "reused"
        assert FACT in stamped == text_of(standin.turns[-1].messages[-1 - len(later)]) + "\n<clock>10:01</clock>"


@pytest.mark.parametrize("query", ["harbour gate", "#4"])
def test_nothing_comes_back_from_before_a_clear(start, standin, query):
    cleared = [*FOLDED, assistant(), user("/context clear"), assistant("Cleared."), user("Start again.")]
    start().chat([*cleared, *tool_loop(12), *echo(query)], tools=BASH)
    assert last(standin).startswith(("[No earlier message matches", "[There is no such message"))
    assert FACT not in standin.turns[-1].text


def test_a_lookup_is_counted_once_and_is_among_the_events(start):
    client = start()
    client.play([*FOLDED, *echo(), assistant(), user()], {"x-conversation-id": "port"}, tools=BASH)
    assert [event.lookups for event in client.events if isinstance(event, Turn) and event.lookups] == [
        ("harbour gate",)
    ]
    assert 'foldline_lookups_total{model="model",tenant="default"} 1.0' in client.get("/metrics").text
    shown = client.chat([*FOLDED, assistant(), user("/context history")], {"x-conversation-id": "port"}).text
    assert shown.count("lookup") == 1


def test_a_slimmed_result_says_how_to_read_it_although_there_is_no_note(start, standin):
    start({"intake": "slim", "intake_cap": 150}).play([*FOLDED[:4], *echo("#4 gate")], tools=BASH)
    assert "echo 'foldline recall: #4'" in standin.turns[-2].text
    assert FACT not in standin.turns[-2].text
    assert FACT in last(standin)


def test_a_lookup_gets_less_room_behind_a_large_system_prompt(start, standin):
    sizes, standin.window = [], 16_000
    for rules in (10, 10_000):
        history = [system(big(rules, "rule")), user(f"Survey port {rules}."), *tool_loop(8, 3000), *echo("#4")]
        start({"window": 16_000}).chat(history, tools=BASH)
        sizes.append(len(last(standin)))
    assert 0 < sizes[1] < 0.7 * sizes[0]


@pytest.mark.parametrize("seen_before", [False, True], ids=["at a fold", "between folds"])
def test_an_earlier_result_that_is_given_back_clipped_says_how_to_read_it_all(start, standin, seen_before):
    client, call = start(), calls("read", path="port.log")
    history = [system(), user("Survey the port."), call, result(big(9000)), *tool_loop(12)]
    if seen_before:
        client.play(history, tools=BASH)
    client.chat([*history, call, result("Unchanged.")], tools=BASH)
    given_back = last(standin).partition("Unchanged.")[2]
    assert "row 1 " in given_back and "to read it: `echo 'foldline recall: #4'`" in given_back
