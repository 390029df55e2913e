import gzip
import json

import pytest

from foldline.compaction.tools.choice import choose_forms
from foldline.compaction.tools.matching import tools_named_in
from foldline.compaction.tools.needs import ToolContext
from foldline.core.tools import ALL_WHOLE
from foldline.dialects.tools import definitions
from tests.histories import read, shared, user

NAMES = {"search", "Read", "get_user", "get_user_id", "get-news", "WebFetch", "mcp__git__list_tags", "mcp__git__log"}


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("I will search for it. Read on.", []),
        ("Use search, then the Read tool.", ["search", "Read"]),
        ("Try `search` or search(x), and prefer Read to cat.", ["search", "Read"]),
        ("search", ["search"]),
        ("Call get_user_id.", ["get_user_id"]),
        ("functions.get_user, get-news and WebFetch", ["get_user", "get-news", "WebFetch"]),
        ("请用get_user查一下", ["get_user"]),
        ("Use list_tags, and log it.", ["mcp__git__list_tags"]),
        ("I need get\\_user or _get-news_.", ["get_user", "get-news"]),
        ("Get_user comes first--webfetch/get-news later.", ["get_user", "WebFetch", "get-news"]),
        ("The user_id is in docs/search.md.", []),
    ],
)
def test_a_name_counts_where_it_is_used_as_one(text, named):
    assert tools_named_in(text, NAMES) == named


def test_most_tools_that_real_tasks_need_can_be_called():
    catalogue = json.loads(gzip.decompress(shared("corpus/tools/livemcp.json.gz").read_bytes()))
    known, shares = definitions.read(catalogue, "m"), []
    for task in catalogue["tasks"]:
        conversation = read([user(task["request"])]).with_fixed(0, known.tokens(), known)
        forms = choose_forms(ToolContext(conversation), ALL_WHOLE, limit=60_000)
        assert conversation.with_tool_forms(forms).tool_tokens <= 20_000
        shares.append(sum(forms.form_of(name) != "listed" for name in task["needs"]) / len(task["needs"]))
    assert sum(shares) / len(shares) > 0.8


@pytest.mark.parametrize("text", ["Call functions.run now.", "Call functions.functions.run now."])
def test_a_tools_own_name_may_start_with_openais_prefix(text):
    assert tools_named_in(text, {"functions.run", "run"}) == ["functions.run"]
