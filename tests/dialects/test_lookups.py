import pytest

from tests.dialects.formats import FORMATS, markers_of
from tests.gateway.test_lookups import BASH, FACT, FOLDED, echo
from tests.histories import big, calls, result, tool_loop, user


def test_one_of_several_results_in_a_message_has_its_own_number_and_a_marker_stays(through, provider):
    both = [calls("read", "read", path="port.log"), result(big(200)), result(FACT, 1)]
    body = FORMATS["messages"].convert({"messages": [user(), *both, *tool_loop(14), *echo("#3.2")], "tools": BASH})
    body["messages"][-1]["content"][0]["cache_control"] = {"type": "ephemeral"}
    through("messages")(body).raise_for_status()
    [answered] = provider.seen[-1].body["messages"][-1]["content"]
    assert f"#3.2 result of read(path=port.log)> {FACT}\n[End" in answered["content"]
    assert "row" not in answered["content"]
    assert len(list(markers_of(provider.seen[-1].body))) == 1


@pytest.mark.parametrize(
    ("declared", "offered"),
    [
        ({"tools": [{"type": "shell"}]}, True),
        ({"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]}, False),
        ({"tools": [{"type": "namespace", "name": "local", "tools": [{"type": "custom", "name": "exec"}]}]}, True),
    ],
)
@pytest.mark.parametrize("in_an_item", [False, True])
def test_a_shell_is_found_wherever_responses_declares_it(through, provider, declared, offered, in_an_item):
    body = FORMATS["responses"].convert({"messages": [*FOLDED, *tool_loop(4)]})
    if in_an_item:
        body["input"].insert(0, {"type": "additional_tools", "role": "developer", **declared})
    through("responses")(body if in_an_item else body | declared).raise_for_status()
    assert ("foldline recall: WORDS" in str(provider.seen[-1].body)) == offered
