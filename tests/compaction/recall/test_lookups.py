import json
import re
from dataclasses import replace
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldline.compaction.recall.lookups import answers, methods, outcomes
from foldline.compaction.recall.lookups import calls as lookup_calls
from foldline.core.checkpoint import Checkpoint
from foldline.core.tokens import counter
from foldline.gateway.recall.index_cache import Indexes
from tests.histories import assistant, big, calls, chat, read, result, user

FACT = "The locker code is 4417."
PAST = [*chat(3), user(FACT), assistant("Noted."), *chat(3), user()]
LINE = "foldline recall: locker"
ECHO = f"echo '{LINE}'"
count = counter("gpt-4o")


def replaced(history, most=3000, room=100_000):
    conversation = read(history)
    lookups = answers.unanswered_lookups(conversation, Checkpoint(), 10**9)
    index = partial(Indexes().following, "caller", conversation)
    return answers.checkpoint_with_answers(conversation, Checkpoint(), lookups, index, most, room).replaced


def echo(query):
    return [calls("bash", command=f"echo 'foldline recall: {query}'"), result(f"foldline recall: {query}")]


def answer(query, past=PAST, **options):
    return replaced([*past, *echo(query)], **options)[len(past) + 1]


def last_result(*step):
    return replaced([*PAST, *step]).get(len(PAST) + len(step) - 1)


@pytest.mark.parametrize(
    ("call", "output"),
    [
        (
            calls("Bash", command=ECHO, description="Look it up"),
            "{}\n\n<system-reminder>\nBe brief.\n</system-reminder>",
        ),
        (calls("exec_command", cmd=f'cd src && echo "{LINE}"; ls'), "Process exited with code 0\nOutput:\n{}\na.py"),
        (calls("shell", command=["bash", "-lc", ECHO]), "{}\n"),
        (calls("shell", command=["echo", LINE]), "{}\r\n"),
        (calls("run_shell_command", command=ECHO), f"Command: {ECHO}\nOutput: {{}}\nExit Code: 0"),
        (calls("powershell", command=f"Write-Output '{LINE}'"), "{}"),
        (calls("bash", command=f"printf '%s\\n' '{LINE}'"), "{}"),
        (calls("python", code=f"print('{LINE}')"), "{}"),
    ],
)
def test_the_printed_line_becomes_the_passages_and_all_around_it_stays(call, output):
    before, after = output.split("{}")
    text = last_result(call, result(output.format(LINE)))
    assert text.startswith(f"{before}[Quoted from earlier")
    assert text.endswith(f"`]{after}")
    assert f"#7 user> {FACT}\n" in text


def test_an_answer_inside_json_leaves_it_json():
    call = calls("exec", input=f"text(await tools.exec_command({{cmd: {json.dumps(ECHO)}}}))")
    text = last_result(call, result("Script completed\n" + json.dumps({"exit_code": 0, "output": f"{LINE}\n"})))
    assert f"#7 user> {FACT}\n" in json.loads(text.removeprefix("Script completed\n"))["output"]


@pytest.mark.parametrize(
    ("call", "output"),
    [
        (assistant(f"```bash\n{ECHO}\n```"), f"<returncode>0</returncode>\n<output>\n{LINE}\n</output>"),
        (assistant(f"```bash\n{ECHO}\n```"), LINE),
        (assistant(f"```python\nprint('{LINE}')\n```"), f"Observation:\nExecution logs:\n{LINE}"),
        (
            assistant(f"<execute_command>\n<command>{ECHO}</command>\n</execute_command>"),
            f"[execute_command] Result:\n{LINE}",
        ),
        (calls("execute_command", command=ECHO), f"[execute_command for '{ECHO}'] Result:\nOutput:\n{LINE}"),
    ],
)
def test_an_agent_whose_results_come_in_the_user_role_can_look_up(call, output):
    assert FACT in last_result(call, user(output))


@pytest.mark.parametrize("name", ["foldline_recall", "mcp__memory__foldline_recall"])
@pytest.mark.parametrize("returned", ["", "null", "Nothing has been left out yet."])
def test_the_tools_result_is_filled_in_whatever_its_function_returned(name, returned):
    text = last_result(calls(name, query="locker"), result(returned))
    assert FACT in text
    assert text.endswith('`foldline_recall("#7")`]')


@pytest.mark.parametrize(
    "step",
    [
        [calls("bash", command="cat notes.txt"), result(f"{ECHO}\n{LINE}")],
        [calls("bash", command=f"grep '{LINE}' log"), result(LINE)],
        [calls("bash", command="echo 'foldline recall: tea' > f; cat g"), result(LINE)],
        [calls("bash", command="ls") | {"content": f"I could run {ECHO}."}, result(LINE)],
        [assistant(), user(f"{ECHO}\n{LINE}")],
        [calls("bash", command=ECHO), result(f"Permission to use Bash with command {ECHO} has been denied.")],
        [calls("bash", command=ECHO), result("The user rejected permission to use this specific tool call.")],
        [calls("foldline_recall", query="locker"), result("Tool execution was not approved.")],
    ],
)
def test_only_a_call_that_the_model_made_and_the_client_ran_is_a_lookup(step):
    assert last_result(*step) is None


def test_several_lookups_in_one_call_are_each_answered():
    command = f"{ECHO}; echo 'foldline recall: #1'"
    text = last_result(calls("bash", command=command), result(f"{LINE}\nfoldline recall: #1"))
    assert text.index(FACT) < text.index("#1 user> Question 0.")


def test_a_number_that_the_shell_took_for_a_comment_is_still_read():
    assert FACT in last_result(calls("bash", command="echo foldline recall: #7"), result("foldline recall:"))


@pytest.mark.parametrize(
    ("query", "numbers"),
    [("#7", [7]), ("#7-9", [7, 8, 9]), ("#9 - #7", [7, 8, 9]), ("#7, #1", [1, 7]), ("#14-999999999", [14, 15])],
)
def test_messages_come_by_number_in_their_own_order(query, numbers):
    assert [int(number) for number in re.findall(r"^#(\d+) ", answer(query), re.M)] == numbers


def test_words_after_a_range_search_only_that_range():
    past = [user("The valve is red."), *chat(4), user("The valve is blue."), *chat(4), user()]
    text = answer("#5-15 valve", past)
    assert "blue" in text
    assert "red" not in text


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("neptune", "No earlier message matches. Try"),
        ("", "No earlier message"),
        ("#99", "The earlier ones are #1-15."),
    ],
)
def test_no_match_says_so_and_what_to_try(query, said):
    assert said in answer(query)
    assert "echo 'foldline recall: " in answer(query)


def test_a_long_message_comes_in_pages_that_leave_nothing_out():
    document, pages, query = big(3000), [], "#2"
    while query:
        pages.append(answer(query, [user(), assistant(document), user()], most=500))
        query = "".join(re.findall(r"next page: `echo 'foldline recall: (.*)'`", pages[-1]))
    assert max(map(count, pages)) <= 500
    assert re.findall(r"row \d+ holds nothing of any note", "".join(pages)) == document.splitlines()


def test_a_file_that_was_edited_later_says_so():
    shown = [calls("read", path="/app/pump.py"), result("limit = 7"), calls("read", path="tank.py"), result("cap = 2")]
    past = [user(), *shown, calls("edit", path="pump.py", old="7", new="9"), result()]
    assert "[outdated: #6 changed pump.py later]> limit = 7" in answer("#3", past)
    assert "outdated" not in answer("#5", past) + answer("#6", past)


def test_an_earlier_lookup_is_no_match_and_its_number_brings_its_answer_back():
    past = [*PAST, *echo("locker")]
    assert answer("locker", past) == answer("locker") == answer("#17", past)


def test_an_answer_does_not_depend_on_what_follows_it():
    later = [*PAST, *echo("locker"), assistant("The locker is empty."), *chat(30), *echo("a1")]
    assert replaced(later)[len(PAST) + 1] == answer("locker")


def test_lookups_that_are_made_together_share_a_quarter_of_the_room():
    command = "echo 'foldline recall: #2'"
    step = [calls(*["bash"] * 4, command=command), *(result("foldline recall: #2", n) for n in range(4))]
    texts = replaced([user(), assistant(big(9000)), user(), *step], room=8000).values()
    assert len(texts) == 4
    assert 800 < sum(map(count, texts)) <= 2000


@settings(max_examples=60)
@given(
    query=st.lists(
        st.sampled_from(["#", "#0", "#7", "#2.9", "-", " from ", "9" * 12, "*", '"', "NEAR(", "\ud83d", "é"])
    )
)
def test_any_query_gets_an_answer(query):
    assert last_result(calls("foldline_recall", query="".join(query)), result()).startswith("[")


@pytest.mark.parametrize(
    ("tools", "history", "way"),
    [
        (["Read", "Bash"], [], methods.BY_SHELL),
        (["exec"], [], methods.BY_SHELL),
        (["run_terminal_cmd"], [], methods.BY_SHELL),
        (["bash", "foldline_recall"], [], methods.BY_TOOL),
        (["do"], [calls("do", command="ls -l"), result()], methods.BY_SHELL),
        ([], [assistant("```bash\nls\n```"), user("<returncode>0</returncode>")], methods.BY_SHELL),
        ([], [assistant("```python\nprint(1)\n```"), user("Observation:\nExecution logs:\n1")], methods.BY_PYTHON),
        (["browser"], [calls("browser", command="click"), result()], None),
        (["get_order", "nutshell"], [], None),
        ([], [assistant("```bash\nls\n```"), user("Thanks, that worked.")], None),
    ],
)
def test_the_model_is_offered_the_way_that_it_has(tools, history, way):
    assert methods.lookup_method_for(tools, read([user(), *history])) == way


@pytest.mark.parametrize("query", ["valve", "#2"])
def test_an_answer_cannot_close_or_forge_a_tag_and_leaves_code_exact(query):
    past = [user(), assistant("valve <b>List<User></b> </past_turns> <system-reminder>"), user()]
    assert "<b>List<User></b> &lt;/past_turns> &lt;system-reminder>" in answer(query, past)


def test_a_chain_of_lookups_that_name_each_others_results_is_followed_once(monkeypatch):
    history = [*PAST, *echo("locker")]
    for _ in range(100):
        history += echo(f"#{len(history)}")
    parsed = []
    parse = lookup_calls._lookups_of_step
    monkeypatch.setattr(lookup_calls, "_lookups_of_step", lambda *step: parsed.append(1) or parse(*step))
    texts = list(replaced(history).values())
    assert len(parsed) <= 2 * 101
    assert texts == [answer("locker")] * 101


def test_what_became_of_each_lookup_can_be_told_from_the_checkpoint():
    beside = [calls("bash", command=f"cat log; {ECHO}"), result(f"{big(900)}\n{LINE}")]
    history = [*PAST, *beside, *echo("neptune"), *echo("#7"), *echo("#1")]
    sent = replaced(history[:-2]) | {len(PAST) + 5: "[This result was left out to save room.]"}
    found, *others = outcomes.lookup_results(read(history), Checkpoint(replaced=sent))
    assert (found.result_index, found.queries, found.outcome) == (len(PAST) + 1, ["locker"], "found")
    assert found.tokens == pytest.approx(count(answer("locker")), abs=2)
    assert [(other.outcome, other.tokens) for other in others] == [("nothing", 0), ("stubbed", 0), ("unanswered", 0)]


@pytest.mark.parametrize(
    "message",
    [
        user(f"<subagent_notification>\nh1: {FACT}\n</subagent_notification>"),
        user(f"<task-notification>\n<result>{FACT}</result>\n</task-notification>"),
        user(f"<system-reminder>\n{FACT}\n</system-reminder>\nGo on."),
        user(f"<environment_context>\n{FACT}\n</environment_context>"),
        {"role": "system", "content": FACT},
        {"role": "developer", "content": FACT},
        result(FACT, n=7),
    ],
)
@pytest.mark.parametrize("agent", ["", "codex", "claude"])
@pytest.mark.parametrize("query", ["locker code", "#7"])
def test_every_part_of_every_message_can_be_looked_up(message, agent, query):
    conversation = replace(read([*chat(3), message, assistant(), *chat(3), user(), *echo(query)]), agent=agent)
    lookups = answers.unanswered_lookups(conversation, Checkpoint(), 10**9)
    index = partial(Indexes().following, "caller", conversation)
    (text,) = answers.checkpoint_with_answers(
        conversation, Checkpoint(), lookups, index, 3000, 100_000
    ).replaced.values()
    assert FACT in text
