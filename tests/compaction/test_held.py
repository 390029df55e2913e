"""What stays a real message through a fold, in each API, whether steps are dropped or results pruned."""

import json
from dataclasses import replace
from itertools import pairwise

import pytest

from foldline.compaction.compact import compact
from foldline.compaction.fold import Fold
from foldline.compaction.thresholds import budget_for
from foldline.config.policy import Policy
from foldline.config.settings import RequestLimits
from foldline.core.budget import Limits
from foldline.core.checkpoint import BLANK_CHECKPOINT
from foldline.dialects.parsing.reader import Reader
from foldline.dialects.table import DIALECTS
from tests.agents.examples import APPROVAL, BAN, TYPED, aider_files, body_of, picture, reminder, text, typed_during_work
from tests.dialects.formats import FORMATS, SYSTEM
from tests.histories import assistant, big, calls, chat, result, system, tool_loop, user

WINDOW = 8000
TASK = "Tidy the archive."
WORK = tool_loop(30)
COPY_IT = user([text("Make the shop look like this."), picture("mockup")])


@pytest.fixture(params=DIALECTS, ids=lambda dialect: dialect.NAME)
def dialect(request):
    return request.param


@pytest.fixture(params=["smart", "truncate", "prune_tools"])
def folded(request, dialect):
    """Gives the JSON that follows the note, having checked that the request is valid and fits."""
    policy, format, reader = Policy(strategy=request.param), FORMATS[dialect.NAME], Reader(RequestLimits(), 0)

    def repeated_roles(body):
        roles = [item.get("role") for item in body[format.history] if item.get("role") not in SYSTEM]
        return sum(pair in (("user", "user"), ("assistant", "assistant")) for pair in pairwise(roles))

    def folded(history, agent="", with_note=False):
        sent = body_of(dialect, [system(), *history])
        parsed = reader.read(dialect, json.dumps(sent).encode())
        conversation = replace(parsed.conversation, agent=agent)
        budget = budget_for(policy, Limits(WINDOW), conversation.fixed, 200)
        checkpoint = compact(Fold(conversation, BLANK_CHECKPOINT, budget, policy)) or BLANK_CHECKPOINT
        forwarded = json.loads(parsed.rewritten(checkpoint.entries(conversation)))
        assert checkpoint.size(conversation) <= budget.limit
        assert format.offences(forwarded) == []
        assert dialect.NAME == "messages" or repeated_roles(forwarded) <= repeated_roles(sent)
        return json.dumps(forwarded) if with_note else json.dumps(forwarded).rpartition("</past_turns>")[2]

    return folded


def whole(content):
    return json.dumps(content)[1:-1]


@pytest.mark.parametrize(
    ("agent", "content"),
    [
        ("claude", "Tool loaded."),
        ("claude", "Base directory for this skill: /skills/release\n\nSign each tag."),
        ("claude", typed_during_work()),
        ("codex", "<environment_context>\n<cwd>/repo</cwd>\n</environment_context>"),
        ("", "[You have 30 steps left.]"),
        ("", [text("Here is what the page shows now."), picture("screen")]),
    ],
)
def test_what_comes_during_the_work_does_not_push_the_task_out(folded, agent, content):
    assert TASK in folded([*chat(2), user(TASK), *tool_loop(3), user(content), *WORK], agent)


@pytest.mark.parametrize("message", [user(TYPED), user(typed_during_work()), system(typed_during_work())])
def test_a_message_that_is_typed_during_the_work_stays_after_the_task(folded, message):
    assert TYPED in folded([user(TASK), *tool_loop(3), message, *WORK], "claude").partition(TASK)[2]


@pytest.mark.parametrize(
    ("during", "words"),
    [
        ([calls("Read"), result(f"{big(900)}\n\n{typed_during_work()}")], TYPED),
        ([calls("Read"), result(), user(typed_during_work()), *tool_loop(2), user(typed_during_work("Go."))], TYPED),
        ([calls("AskUserQuestion"), result("Use Postgres 9.")], "Use Postgres 9."),
        ([calls("Read"), result(), user(reminder("Contents of /db/CLAUDE.md:\n\nUse tabs."))], "Use tabs."),
    ],
)
def test_what_is_said_during_the_task_lasts_as_long_as_it(folded, during, words):
    assert words in folded([user(TASK), *during, *WORK], "claude", with_note=True)


@pytest.mark.parametrize("ending", [[assistant()], [calls("finish"), result()]])
def test_a_finished_task_is_folded(folded, ending):
    seen = folded(
        [user(TASK), *chat(30), user("Sort the shelf."), *ending, user("Now the cellar."), *tool_loop(500, 9)]
    )
    assert "Now the cellar." in seen
    assert "Sort the shelf." not in seen


@pytest.mark.parametrize(
    "step",
    [
        lambda n: [calls("click", x=n), result(big(100)), user([picture(n)])],
        lambda n: [calls("click", x=n), result(big(100)), user([text(f"After step {n}, the page"), picture(n)])],
        lambda n: [assistant(f"{big(100)}\nI click at {n}."), user([picture(n)])],
    ],
)
def test_the_picture_to_copy_outlasts_the_screenshots(folded, step):
    seen = folded([COPY_IT, *(message for n in range(60) for message in step(n))])
    assert "mockup" in seen
    assert "/59.png" in seen


def test_the_picture_to_copy_outlasts_a_follow_up(folded):
    assert "mockup" in folded([COPY_IT, *WORK, assistant("How is this?"), user("Closer, please."), *WORK])


def test_a_picture_is_let_go_once_the_talk_has_moved_on(folded):
    assert "mockup" not in folded([COPY_IT, assistant(big(100)), *chat(80), user()])


def test_what_was_sent_with_the_request_stays_with_it(folded):
    notes = big(1000, "notes")
    seen = folded([*chat(3), user(notes), user([picture("mockup")]), user(TASK), *WORK])
    assert whole(notes) in seen
    assert "mockup" in seen


def test_a_request_that_nearly_fills_the_window_survives_a_call(folded):
    request = big(6200, "contract")
    assert whole(request) in folded([*chat(20), user(request), *tool_loop(1, 100)])


@pytest.mark.parametrize("earlier", [[], chat(40)])
@pytest.mark.parametrize(
    "later",
    [
        [system("Answer with search and replace blocks.")],
        [assistant("big.py\n<<<<<<< SEARCH"), user("# 1 SEARCH/REPLACE block failed to match!")],
    ],
)
def test_aiders_files_stay_whole_while_they_fit(folded, earlier, later):
    file = big(6800, "code")
    seen = folded([*earlier, *aider_files(file), user(TASK), *later], "aider")
    assert whole(file) in seen
    assert TASK in seen


def test_files_that_cannot_fit_are_said_to_be_missing_and_no_part_passes_for_them(folded):
    seen = folded([*aider_files(big(9000, "code")), user(TASK)], "aider", with_note=True)
    assert "files] Left out, as too large" in seen
    assert "code 0 holds" not in seen


def test_files_that_are_only_read_give_way_to_those_being_edited(folded):
    edited, read = big(5000, "code"), big(5000, "guide")
    guide = [user(f"Here are some READ ONLY files, for your reference.\n{read}"), assistant("Ok.")]
    assert whole(edited) in folded([*guide, *chat(3), *aider_files(edited), user(TASK)], "aider")


@pytest.mark.parametrize("answer", ["Ok.", "Thanks, I have them and will use them in what follows.", "Verstanden."])
def test_an_unknown_clients_files_stay_whole_by_their_shape(folded, answer):
    file = big(6500, "code")
    assert whole(file) in folded([*chat(40), user(f"Current files:\n{file}"), assistant(answer), user(TASK)])


@pytest.mark.parametrize(
    "unread",
    [
        lambda page: [user(page), user("What does it say?")],
        lambda page: [user(page), user("What does it say?"), assistant("It says")],
        lambda page: [system(page), user("What does it say?")],
        lambda page: [user("Fetch it."), calls("fetch"), result(page), user("Tool loaded.")],
        lambda page: [user(f"I ran this command:\n{page}"), assistant("Ok."), *aider_files("a = 1"), user("Why?")],
    ],
)
def test_what_the_model_has_not_read_stays_whole_while_it_fits(folded, unread):
    page = big(6500, "page")
    assert whole(page) in folded([*chat(40), *unread(page)], "aider")


@pytest.mark.parametrize(
    ("approval", "words"),
    [
        ([calls("ExitPlanMode", plan="1. Add a column."), result(APPROVAL)], APPROVAL),
        ([calls("Read"), result(), user(reminder("## Exited Plan Mode\nEdit away."))], "Edit away."),
    ],
)
def test_a_ban_that_stays_is_followed_by_its_end(folded, approval, words):
    seen = folded([user([text(reminder(BAN)), text(TASK)]), *tool_loop(3), *approval, *WORK], "claude")
    assert words in seen.partition(BAN)[2]


def setting(tag, words):
    return f"<{tag}>{words}</{tag}>"


PLANNING = setting("collaboration_mode", "# Plan Mode\nEdit nothing until a developer says so.")
EDITING = setting("collaboration_mode", "# Collaboration Mode: Default\nEdit away.")
OPEN = setting("permissions instructions", "You may write anywhere.")
CLOSED = setting("permissions instructions", "You may only read.")
with_system_messages_anywhere = pytest.mark.parametrize(
    "dialect", [api for api in DIALECTS if api.NAME != "messages"], ids=lambda dialect: dialect.NAME
)


@with_system_messages_anywhere
@pytest.mark.parametrize("later", [[], [*chat(20), user("Now the docs.")]], ids=["the same task", "a later task"])
@pytest.mark.parametrize(
    ("first", "changes", "stay"),
    [
        (PLANNING, [EDITING], [EDITING]),
        (OPEN + EDITING, [CLOSED, PLANNING], [CLOSED, PLANNING]),
        (PLANNING, [EDITING, PLANNING], []),
        (OPEN + EDITING, [OPEN + EDITING], []),
        (OPEN + EDITING, [CLOSED + PLANNING, EDITING], [CLOSED + PLANNING, EDITING]),
    ],
    ids=["changed", "two changed", "changed back", "only repeated", "one of two changed back"],
)
def test_a_change_to_the_leading_settings_stays_a_system_message(folded, dialect, first, changes, stay, later):
    history = [system(first), user(TASK)]
    for change in changes:
        history += [assistant("Shall I go on?"), system(change), user("Do that next.")]
    sent = folded([*history, *later, *WORK], "codex", with_note=True)
    items = json.loads(sent)[FORMATS[dialect.NAME].history]
    from_the_system = [item["content"] for item in items if item.get("role") in SYSTEM]
    only_pruned = "<past_turns" not in sent
    assert from_the_system[from_the_system.index(first) + 1 :] == (changes if only_pruned else stay)
