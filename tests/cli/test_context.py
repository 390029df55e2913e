import contextlib
import json

import pytest

from foldline.core.errors import InputError
from foldline.reports.events import SentTool
from tests.cli.running import foldline
from tests.programs import free_port
from tests.reports.examples import noted, settings, subject, turn
from tests.reports.served import Served

HOSTILE = "[bold red]x[/] \x1b[2J\x1b]0;title\x07\x9b"


@pytest.fixture
def url(tmp_path):
    with contextlib.closing(Served(tmp_path, settings(admin_token="sesame"))) as served:
        task = subject("abc123", label="my-task", user="ann")
        served.record(noted(f"the note {HOSTILE}", task, request_id="r1", tools=(SentTool(HOSTILE, 40),)))
        for n in range(250):
            served.record(turn(subject(f"id{n}", model="home-made")))
        served.record(turn(subject("abd456", label=f"{HOSTILE}\nforged row", tenant="other")))
        yield served.url


def run(url, *words, token="sesame"):
    return foldline(["context", *words, "--url", url], env={"FOLDLINE_ADMIN_TOKEN": token}).output


def test_the_list_goes_through_pages(url):
    assert len(json.loads(run(url, "list", "--limit", "1000", "--json"))) == 252
    assert [row["id"] for row in json.loads(run(f"{url}/v1/", "list", "--tenant", "other", "--json"))] == ["abd456"]
    assert run(url, "list", "--limit", "2").splitlines()[-1].split()[::10] == ["id249", "unknown"]


def test_a_conversation_goes_by_its_label_or_the_start_of_its_id(url):
    run(url, "compact", "abc")
    shown = run(url, "show", "my-task")
    assert all(text in shown for text in ("abc123", "the next request will fold", "auto_compact", "the note"))
    assert json.loads(run(url, "show", "id1", "--json"))["id"] == "id1"
    with pytest.raises(InputError, match="names 2 conversations"):
        run(url, "forget", "ab")
    assert json.loads(run(url, "forget", "abc123", "--json")) == {"forgotten": True}
    with pytest.raises(InputError, match="no conversation 'my-task'"):
        run(url, "show", "my-task")


def test_a_turn_goes_by_its_request_id_or_its_number(url):
    shown = run(url, "turn", "r1")
    assert shown == run(url, "turn", "my-task", "1")
    assert all(text in shown for text in ("passed the threshold", "First recent: message 4", "the note"))


def test_a_fold_that_may_do_nothing_is_asked_for_with_a_warning(url):
    assert "too few for a fold" in run(url, "compact", "id7")
    assert json.loads(run(url, "compact", "id7", "--json")) == {"fold_requested": True}


def test_totals_come_as_text_or_csv_and_an_end_user_can_be_found_and_erased(url):
    assert "client that compacts for itself" in run(url, "totals")
    assert len(run(url, "totals", "--csv", "--tenant", "other").splitlines()) == 2
    with pytest.raises(InputError, match=r"since: expected a date such as"):
        run(url, "totals", "--since", "Monday")
    assert "my-task" in run(url, "list", "--search", "ANN")
    assert json.loads(run(url, "erase", "--user", "ann", "--json")) == {"forgotten": 1}
    assert "No conversation matches" in run(url, "list", "--search", "ann")


def test_unused_tools_are_shown_for_a_tenant_and_a_conversation(url):
    for words in (["tools"], ["show", "abc"]):
        assert "The 1 never called took 40 tokens" in run(url, *words)
    assert run(url, "tools", "--tenant", "other") == "No request had tools.\n"


def test_users_text_cannot_steer_the_terminal(url):
    for words in (["list"], ["list", "--json"], ["show", "abc"], ["show", "abd"], ["turn", "r1"], ["tools"]):
        output = run(url, *words)
        assert "[bold red]x[/]" in output
        assert not any(danger in output for danger in ("\x1b", "\x07", "\x9b", "\nforged"))


def test_each_failure_says_what_to_do(url):
    for address, token, advice in [
        (url, "wrong", "FOLDLINE_ADMIN_TOKEN"),
        (url, "sé same", "outside ASCII"),
        (f"127.0.0.1:{free_port()}", None, "cannot reach"),
        ("http://127.0.0.1:port", None, "cannot reach"),
        (f"{url}/elsewhere", None, "answered 404"),
    ]:
        with pytest.raises(InputError, match=advice):
            run(address, "list", token=token)
    assert "abd456" in run(url, "show", "abd", "--token", "sesame", token=None)


def test_the_status_is_of_the_session_that_claude_code_names(url):
    def status(given):
        words = ["context", "status", "--stdin", "--url", url, "--token", "sesame"]
        return foldline(words, input=given).output

    [row] = json.loads(run(url, "list", "--search", "my-task", "--json"))
    line = status('{"session_id": "my-task", "cwd": "/"}')
    assert line.startswith(f"Foldline: {row['latest']['forwarded']:,} tokens")
    assert " | 1 fold | $" in line
    assert line == run(url, "status", "my-task") != run(url, "status")
    assert status('{"session_id": "my"}') == "Foldline: no request yet\n"
    with pytest.raises(InputError, match="session_id"):
        status("")
