from foldline.evaluation.probes.facts import Check, Facts
from foldline.evaluation.probes.judge import transcript
from foldline.evaluation.probes.prompts import FOLDED_UNTIL, NEXT_STEP
from foldline.evaluation.recordings import Recording
from tests.histories import assistant, big, calls, result, tool_loop, user

HISTORY = [
    user("Keep the old API working. Ok?"),
    calls("write_file", path="src/lexer.py", content="import os\ndef scan_token(): ..."),
    result(),
    calls("bash", command="make"),
    result("Exit code: 2\nKeyError: 'currency'"),
    calls(
        "todo_write", todos=[{"content": "Add a test", "status": "pending"}, {"content": "Lex", "status": "completed"}]
    ),
    result(),
    user("Go on."),
    assistant("I will call scan_token from brand_new_function."),
]


def conversation(messages):
    return Recording("", messages, {}).conversation("")


def test_each_kind_of_fact_is_found_where_it_is_kept_and_named_where_it_is_lost():
    facts = Facts(conversation(HISTORY))
    assert set(facts.check(conversation(HISTORY[:8]), about=7, asked=8).values()) == {Check(1, ())}
    assert {kind: check.lost for kind, check in facts.check(conversation([user()]), about=7, asked=8).items()} == {
        "user": ("Keep the old API working.",),
        "files": ("lexer.py",),
        "errors": ("KeyError: 'currency'",),
        "todos": ("Add a test",),
        "names": ("scan_token",),
    }


def test_what_a_client_writes_in_the_user_role_is_no_fact_of_the_users():
    said = user("<system-reminder>The date has changed today.</system-reminder>\nKeep the old API working.")
    checks = Facts(conversation([said, assistant()])).check(conversation([user()]), about=2, asked=2)
    assert checks["user"].lost == ("Keep the old API working.",)


def test_a_transcript_gives_up_long_results_before_short_words():
    whole = conversation([user("The port is 5433."), *tool_loop(10, 2000), user("And now?"), assistant("Deploy.")])
    text = transcript(whole, folded=11, asked=22, tokens=2000)
    assert 1600 < whole.count(text) <= 2000
    places = [text.index(part) for part in ("5433", "src/f4.py", FOLDED_UNTIL, "src/f5.py", NEXT_STEP, "Deploy.")]
    assert places == sorted(places)


def test_a_transcript_fits_however_many_messages_there_are():
    whole = conversation([user(big(50, f"m{n}")) for n in range(300)])
    assert whole.count(transcript(whole, folded=200, asked=300, tokens=500)) <= 500
