from tests.histories import tool_loop, user
from tests.programs import until
from tests.standin import standing_in


def test_the_callers_cookie_goes_to_its_own_upstream_and_not_to_the_summary_upstream(start, standin):
    with standing_in() as other:
        context = {"summary_model": "model", "summary_upstream": "other"}
        client = start(context, upstreams={"other": {"url": other.url, "models": "other"}})
        client.play([user(), *tool_loop(7)], {"cookie": "login=secret"})
        until(lambda: other.side_calls)
    assert {seen.headers.get("cookie") for seen in standin.turns} == {"login=secret"}
    assert {seen.headers.get("cookie") for seen in (*other.side_calls, *other.others)} == {None}
