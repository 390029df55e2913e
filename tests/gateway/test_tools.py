"""Folding tool definitions, through a real Foldline and a strict provider."""

import json
from itertools import pairwise

import pytest

from foldline.dialects.anthropic.messages import TOOL_ADDITION_BETA
from tests.dialects.formats import FORMATS
from tests.dialects.provider import providing
from tests.dialects.replies import Reply
from tests.histories import assistant, big, calls, chat, result, system, tool_loop, turns, user
from tests.tool_catalogue import VERBS, catalogue, forms_in, tool

every_api = pytest.mark.parametrize("api", list(FORMATS))
WINDOW = 8192
TIGHT = 5000  # OpenAI shows tools in fewer tokens, so its models need a smaller window to list any
MANY = catalogue(100)  # twice the window
ASKED = [system(), user("Cancel my parcel, please.")]
FAR = "export_contract"  # nothing in ASKED points to it


@pytest.fixture
def provider():
    with providing(window=WINDOW) as provider:
        yield provider


@pytest.fixture
def app(start, provider):
    """Starts a Foldline, and gives a function that posts a history and returns the body that the provider got."""

    def app(api="chat", model="m", tools=MANY, **context):
        client = start({"window": WINDOW} | context, upstream=provider.url)

        def post(history, headers=None, **fields):
            body = FORMATS[api].convert({"model": model, "max_tokens": 500, "messages": history, "tools": tools})
            post.response = client.post(f"/v1{FORMATS[api].path}", json=body | fields, headers=headers)
            post.response.raise_for_status()
            return provider.seen[-1].body

        post.events = client.events
        return post

    return app


def answered(*, text="Done.", then="Thanks."):
    return [*ASKED, assistant(text), user(then)]


def extends(api, before, after):
    earlier, later = FORMATS[api].prompt(before), FORMATS[api].prompt(after)
    return later[: len(earlier)] == earlier


@every_api
def test_more_tools_than_the_window_holds_are_served_and_all_named(app, api):
    post = app(api)
    sent = post(ASKED)
    forms = forms_in(sent)
    assert forms["cancel_parcel"] == "whole"
    assert FAR not in forms
    assert all(one["function"]["name"] in json.dumps(sent) for one in MANY)
    whole = list(forms.values()).count("whole")
    assert post.response.headers["x-compaction-tools"] == (
        f"whole={whole}, terse={len(forms) - whole}, listed={len(MANY) - len(forms)}"
    )
    assert len(forms) - whole > 4 * whole


@every_api
def test_tools_stay_whole_until_a_fold_is_due(app, api):
    post = app(api, tools=catalogue(30))
    assert set(forms_in(post(ASKED)).values()) == {"whole"}
    assert post.response.headers["x-compaction-action"] == "none"
    assert "x-compaction-tools" not in post.response.headers


def test_a_fold_leaves_a_few_tools_whole(app):
    post = app(tools=catalogue(10))
    assert post([*ASKED, *tool_loop(30)])["tools"] == catalogue(10)
    assert post.response.headers["x-compaction-action"] == "compacted"


def test_with_thirty_tools_a_chat_folds_at_most_every_tenth_request(app):
    post, actions = app(tools=catalogue(30)), []
    for history in turns([system(), *chat(60, tokens=100), user()]):
        post(history)
        actions.append(post.response.headers["x-compaction-action"])
    folds = [n for n, action in enumerate(actions) if action == "compacted"]
    assert len(folds) >= 2
    assert all(later - earlier >= 10 for earlier, later in pairwise(folds))


@every_api
def test_always_shortens_from_the_first_request_and_then_holds_still(app, api):
    post = app(api, tools=catalogue(10), fold_tools="always")
    first = post(ASKED)
    assert "terse" in forms_in(first).values()
    assert len(forms_in(first)) == 10
    second = post([*ASKED, calls("print_invoice", id="7"), result("Printed.")])
    assert second["tools"] == first["tools"]
    assert extends(api, first, second)


def test_off_leaves_the_tools_and_undoes_an_earlier_choice(app):
    post = app(tools=catalogue(10), fold_tools="always")
    post(ASKED)
    sent = post(answered(), headers={"x-compaction-fold-tools": "off"})
    assert (sent["tools"], sent["messages"]) == (catalogue(10), answered())


@every_api
@pytest.mark.parametrize(
    "history",
    [
        answered(then=f"Now run {FAR} on it."),
        answered(then="Now export the contract."),
        answered(text=f"I need `{FAR}` for that."),
        [*ASKED, calls(FAR, id="7"), result("Exported.")],
    ],
    ids=["the person names it", "the person describes it", "the model names it", "the model calls it"],
)
def test_a_listed_tool_comes_back_whole_and_stays(app, api, history):
    post = app(api)
    post(ASKED)
    back = post(history)
    assert forms_in(back)[FAR] == "whole"
    later = post([*history, assistant(), user("Good.")])
    assert later["tools"] == back["tools"]
    assert extends(api, back, later)


def test_the_first_real_request_after_a_greeting_chooses_anew(app):
    post, greeted = app(), [system(), user("Hi!"), assistant("Hello.")]
    about_lessons = {f"{verb}_lesson" for verb in VERBS}
    assert about_lessons.isdisjoint(forms_in(post(greeted[:2])))
    asked = [*greeted, user("My lesson is a mess.")]
    sent = post(asked)
    assert about_lessons <= forms_in(sent).keys()
    assert post(asked) == sent
    assert post([*asked, assistant(), user("Thanks.")])["tools"] == sent["tools"]


@pytest.mark.parametrize(
    "turn",
    [[user(f"{big(1100)}\nNow run {FAR} on that.")], [user("Go on."), system(f"Finish with {FAR}.")]],
    ids=["after a long paste", "in a later system message"],
)
def test_a_listed_tool_comes_back_wherever_the_turn_names_it(app, turn):
    post, history = app(), [*ASKED, *chat(3, tokens=10)[1:]]
    assert FAR not in forms_in(post(ASKED))
    assert forms_in(post([*history, *turn]))[FAR] == "whole"


def test_a_name_inside_a_result_brings_nothing_back(app):
    post = app()
    first = post(ASKED)
    assert post([*ASKED, calls("cancel_parcel", id="7"), result(f"Call {FAR} now.")])["tools"] == first["tools"]


@pytest.mark.parametrize("query", [FAR, "export a contract"])
def test_a_look_up_finds_a_listed_tool_and_says_so(app, query):
    post = app(tools=[*MANY, tool("bash")])
    first = post(ASKED)
    assert "bash" in forms_in(first)
    assert "echo 'foldline recall: TOOL_NAME'" in first["messages"][1]["content"]
    printed = f"foldline recall: {query}"
    sent = post([*ASKED, calls("bash", command=f"echo '{printed}'"), result(printed)])
    assert forms_in(sent)[FAR] == "whole"
    assert sent["messages"][-1]["content"].endswith(f"ready to call: {FAR}]")


@every_api
def test_a_terse_tool_becomes_whole_when_a_call_to_it_fails(app, api):
    post = app(api)
    terse = next(name for name, form in forms_in(post(ASKED)).items() if form == "terse")
    worked = [*ASKED, calls(terse, id="7"), result("Fine.")]
    assert forms_in(post(worked))[terse] == "terse"
    assert forms_in(post([*worked, calls(terse, id=8), result("Error: id must be a string")]))[terse] == "whole"


@pytest.mark.parametrize(
    ("answer", "form"),
    [
        ("MCP error -32602: Invalid arguments for tool", "whole"),
        ("An error occurred while running the tool. Please try again.", "whole"),
        ("1 validation error for Arguments", "whole"),
        ("Missing required parameter: id", "whole"),
        ("Received tool input did not match expected schema", "whole"),
        ("400 Bad Request: the date must be YYYY-MM-DD", "whole"),
        ('{"detail": [{"loc": ["body", "id"], "msg": "Field required"}]}', "whole"),
        ('{"statusCode": 422, "message": "No such mode."}', "whole"),
        ('[{"type": "text", "text": "Error: no such mode"}]', "whole"),
        ('{"status": 200, "errors": [], "total": 400}', "terse"),
        (f"{big(100)} Invalid input is logged.", "terse"),
    ],
    ids=lambda value: value[:20],
)
def test_a_failed_call_is_known_however_the_framework_words_it(app, answer, form):
    post = app(tools=catalogue(10), fold_tools="always")
    assert forms_in(post(ASKED))["audit_invoice"] == "terse"
    assert forms_in(post([*ASKED, calls("audit_invoice", id=7), result(answer)]))["audit_invoice"] == form


def test_what_is_protected_named_by_the_system_prompt_or_called_stays_whole(app):
    history = [system("Finish with audit_lesson."), user("Hello."), calls("merge_patient", id="1"), result()]
    forms = forms_in(app(protected_tools=[FAR])(history))
    assert [forms[name] for name in (FAR, "audit_lesson", "merge_patient")] == ["whole"] * 3


@pytest.mark.parametrize(
    ("api", "choice"),
    [
        ("chat", {"type": "function", "function": {"name": FAR}}),
        (
            "chat",
            {"type": "allowed_tools", "allowed_tools": {"tools": [{"type": "function", "function": {"name": FAR}}]}},
        ),
        ("responses", {"type": "function", "name": FAR}),
        ("responses", {"type": "allowed_tools", "mode": "auto", "tools": [{"type": "function", "name": FAR}]}),
        ("messages", {"type": "tool", "name": FAR}),
    ],
)
def test_a_tool_that_tool_choice_demands_is_declared(app, api, choice):
    post = app(api, model="gpt-5.5", window=TIGHT)
    post([system(), user("Hello.")])
    assert forms_in(post([system(), user("Hello."), assistant(), user()], tool_choice=choice))[FAR] == "whole"


ADDING = [("responses", "gpt-5.5"), ("messages", "claude-opus-5"), ("chat", "kimi-k3")]


@pytest.mark.parametrize(("api", "model"), ADDING)
def test_a_model_that_can_gets_a_listed_tool_inside_the_history_and_keeps_its_cache(app, provider, api, model):
    post, history = app(api, model, window=TIGHT), answered(then=f"Now run {FAR}.")
    first, back = post(ASKED), post(history)
    assert forms_in(back) == forms_in(first)
    assert extends(api, first, back)
    addition = back[FORMATS[api].history][-1]
    assert addition["role"] in ("system", "developer")
    assert FAR in json.dumps(addition)
    assert ("tool-changes" in provider.seen[-1].headers.get("anthropic-beta", "")) == (api == "messages")
    later = post([*history, calls(FAR, id="7"), result("Exported.")])
    assert later["tools"] == back["tools"]
    assert extends(api, back, later)
    assert provider.refusals == []

    folded = post([*history, calls(FAR, id="7"), result("Exported."), *tool_loop(20)])
    assert forms_in(folded)[FAR] == "whole"
    assert addition not in folded[FORMATS[api].history]


@pytest.mark.parametrize(("api", "model"), ADDING)
def test_an_upstream_that_refuses_an_added_tool_gets_it_in_tools_from_then_on(app, provider, api, model):
    def rule(body):
        last = body[FORMATS[api].history][-1]
        return "Unknown item." if last.get("role") in ("system", "developer") else None

    post, history, provider.rule = app(api, model, window=TIGHT), answered(then=f"Now run {FAR}."), rule
    post(ASKED)
    assert forms_in(post(history))[FAR] == "whole"
    assert forms_in(post([*history, assistant(), user("And translate_lesson.")]))["translate_lesson"] == "whole"
    assert provider.refusals == ["Unknown item."]


def test_signed_thinking_is_dropped_when_the_tools_change(app, provider):
    post, thinking = app("messages", "claude-sonnet-6"), {"type": "adaptive"}
    post(ASKED, thinking=thinking)
    answer = {"role": "assistant", "content": post.response.json()["content"]}
    assert answer["content"][0]["type"] == "thinking"
    asked = FORMATS["messages"].convert({"model": "m", "messages": ASKED})["messages"]
    assert post(ASKED, thinking=thinking, messages=[*asked, answer, user("Thanks.")])["messages"][1] == answer
    assert FAR in forms_in(post(ASKED, thinking=thinking, messages=[*asked, answer, user(f"Run {FAR}.")]))
    assert provider.refusals == []


def test_the_marker_of_a_listed_tool_moves_and_hosted_and_deferred_tools_stay(app):
    tools = FORMATS["messages"].convert({"model": "m", "messages": ASKED, "tools": MANY})["tools"]
    search, marker = {"type": "web_search_20250305", "name": "web_search"}, {"type": "ephemeral"}
    deferred = tools[0] | {"name": "later", "defer_loading": True}
    sent = app("messages")(ASKED, tools=[search, *tools[:-1], deferred, tools[-1] | {"cache_control": marker}])
    assert FAR not in forms_in(sent)
    assert (sent["tools"][0], sent["tools"][-1], sent["tools"][-2]["cache_control"]) == (search, deferred, marker)


@pytest.mark.parametrize("change", ["tool_addition", "tool_removal"])
def test_a_tool_that_the_history_refers_to_stays_declared(app, change):
    block = {"type": change, "tool": {"type": "tool_reference", "name": FAR}}
    assert FAR in forms_in(app("messages")(ASKED, messages=[user("Hello."), {"role": "system", "content": [block]}]))


def test_the_members_of_a_namespace_are_shortened_inside_it(app):
    tools = FORMATS["responses"].convert({"model": "m", "messages": ASKED, "tools": MANY})["tools"]
    spaces = [{"type": "namespace", "name": f"n{n}", "tools": tools[n : n + 10]} for n in range(0, 100, 10)]
    sent = app("responses")(ASKED, tools=spaces)
    assert all(space["type"] == "namespace" and space["tools"] for space in sent["tools"])
    assert forms_in(sent)["cancel_parcel"] == "whole"
    assert FAR not in forms_in(sent)


@every_api
def test_a_summary_call_has_the_tools_and_the_prefix_that_were_forwarded(app, provider, api):
    post = app(api, strategy="summarize", summary_model=None)
    provider.script = lambda body: Reply("## Decisions\n- One.")
    for history in turns([*ASKED, *tool_loop(14)]):
        post(history)
    bodies = [seen.body for seen in provider.seen]
    asks = [n for n, body in enumerate(bodies) if "## Decisions" in json.dumps(body[FORMATS[api].history][-1])]
    cached = [n for n in asks if "tools" in bodies[n]]
    assert cached
    for n in cached:
        assert bodies[n]["tools"] == bodies[n - 1]["tools"]
        assert FORMATS[api].prompt(bodies[n])[:2] == FORMATS[api].prompt(bodies[n - 1])[:2]


def test_an_overflow_of_an_unknown_window_is_cured_by_shortening_the_tools(app, provider):
    post = app(window=None)
    assert forms_in(post(ASKED))["cancel_parcel"] == "whole"
    assert post.response.headers["x-compaction-action"] == "recovered"
    post(answered())
    assert provider.refusals == ["overflow"]


def test_a_client_that_changes_its_tools_gets_a_new_choice(app):
    post = app()
    post(ASKED, tools=MANY[:60])
    sent = post(answered(), tools=MANY[40:])
    assert FAR in json.dumps(sent)
    assert "find_invoice" not in json.dumps(sent)


def test_one_branchs_request_does_not_choose_the_tools_of_another(app, start, provider):
    opening = [system(), user("Hi."), assistant(big(200))]
    post = app()
    post([*opening, user("Export the contract.")])
    sent = post([*opening, user("Cancel my parcel, please.")])
    assert forms_in(sent)["cancel_parcel"] == "whole"
    assert FAR not in forms_in(sent)


def test_a_stamp_on_the_last_message_does_not_move_the_tools(app):
    post, history, seen = app(), [*ASKED, assistant()], []
    for n in range(5):
        seen.append(post([*history, user(f"Is it on its way? (Sent at 10:0{n}.)")])["tools"])
        history += [user("Is it on its way?"), assistant(f"Not yet, at stop {n}.")]
    assert all(tools == seen[0] for tools in seen)


def test_a_turn_reports_each_tools_form_and_tokens(app):
    post = app()
    forms = forms_in(post(ASKED))
    post(answered())
    turn = post.events[0]
    assert {sent.name: sent.form for sent in turn.tools if sent.tokens} == forms
    assert len(turn.tools) == len(MANY)
    assert sum(sent.tokens for sent in turn.tools) < turn.after < WINDOW < turn.before


def test_shadow_mode_sends_the_tools_whole_and_reports_the_saving(app):
    post = app(tools=catalogue(10), fold_tools="always", shadow=True)
    assert post(ASKED)["tools"] == catalogue(10)
    headers = post.response.headers
    assert int(headers["x-compaction-tokens-after"]) < int(headers["x-compaction-tokens-before"]) * 0.7


def test_a_forced_fold_shortens_crowding_tools_although_no_message_can_be_folded(app):
    post = app(tools=catalogue(25))
    assert post(ASKED)["tools"] == catalogue(25)
    assert post(ASKED, {"x-compaction-force": "true"})["tools"] != catalogue(25)
    assert post.response.headers["x-compaction-action"] == "compacted"


@pytest.mark.parametrize("clients_betas", ["other", f"other,{TOOL_ADDITION_BETA}"])
def test_the_beta_for_added_tools_joins_the_clients_own_and_is_named_once(app, provider, clients_betas):
    post, headers = app("messages", "claude-opus-5", window=TIGHT), {"anthropic-beta": clients_betas}
    post(ASKED, headers)
    post(answered(then=f"Now run {FAR}."), headers)
    assert provider.seen[-1].headers["anthropic-beta"] == f"other,{TOOL_ADDITION_BETA}"


@pytest.mark.parametrize(("shadow", "betas"), [(False, TOOL_ADDITION_BETA), (True, None)])
def test_the_beta_is_sent_only_with_a_tool_that_is_really_added(app, provider, shadow, betas):
    provider.window = 100_000  # a shadow sends all the tools whole
    post = app("messages", "claude-opus-5", window=TIGHT, shadow=shadow)
    post(ASKED)
    assert "anthropic-beta" not in provider.seen[-1].headers
    post(answered(then=f"Now run {FAR}."))
    assert provider.seen[-1].headers.get("anthropic-beta") == betas
