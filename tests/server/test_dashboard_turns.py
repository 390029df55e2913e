"""What the page says that the model was sent is what the upstream got, on each store and through two replicas."""

import re
from functools import partial

import pytest
from playwright.sync_api import expect

from foldline.core.tokens import counter
from tests.histories import assistant, big, calls, chat, result, system, tool_loop, turns, user
from tests.programs import free_port
from tests.server.browser import figure
from tests.standin import action, always, error, up_to
from tests.tool_catalogue import catalogue, forms_in

HISTORY = [system(), user("Read them all."), *tool_loop(20)]
SHELL = [{"type": "function", "function": {"name": "bash", "parameters": {}}}]


def open_turn(page, replicas, answer):
    turn = replicas.api(f"requests/{answer.headers['x-foldline-request-id']}").json()
    page.goto(f"{replicas.dashboard}#conversation={turn['conversation']}&turn={turn['id']}")
    expect(page.locator("#turn > header")).to_contain_text(turn["request_id"])


def part(page, name):
    return figure(page, name, "#turn")


def numbers_after(opening, text):
    """Those of "... messages 2 to 5, 9"."""
    listed = re.search(rf"{opening} messages? ([0-9]+(?:(?: to |, )[0-9]+)*)", text)[1]
    numbers = set()
    for run in listed.split(", "):
        first, _, last = run.partition(" to ")
        numbers.update(range(int(first), int(last or first) + 1))
    return numbers


def lookup(query):
    return [calls("bash", command=f"echo 'foldline recall: {query}'"), result(f"foldline recall: {query}")]


def test_an_operator_follows_real_traffic_through_two_replicas_and_steers_it(
    replicas_with, shared_store, standin, page
):
    replicas = replicas_with({"window": 4000, "summary_model": "model"})
    label = "Bestellung Müller"
    send = partial(replicas.send, label=label, user="ann")
    so_far = up_to(2100, HISTORY)
    for messages in turns(so_far):
        send(messages)
    page.goto(f"{replicas.dashboard}#search=ANN")
    events = page.get_by_role("list", name="Events")
    expect(page.get_by_role("heading", name=label)).to_be_visible()
    expect(events).to_contain_text("Summary ok")
    page.get_by_role("button", name="Fold at").click()
    expect(page.get_by_role("button", name="Withdraw")).to_be_visible()

    folded = send([*so_far, assistant(), user()])
    standin.on_turn = always(error, "Broken.", 500)
    send([*so_far, assistant(), user(), assistant(), user()])
    expect(figure(page, "Failed")).to_have_text("1")
    expect(events).to_contain_text("Someone asked for a fold.")
    expect(figure(page, "Degraded")).to_have_text("0")
    page.get_by_label("Search conversations").fill(folded.headers["x-foldline-request-id"])
    page.get_by_text("has this request id").click()
    expect(page.get_by_text("Folded here")).to_be_visible()
    note = page.get_by_role("region", name="Note").text_content()
    assert "Decision number 1." in note and note in standin.turns[-2].text

    page.get_by_role("button", name="Forget", exact=True).click()
    page.get_by_label("all the others of the user").check()
    page.get_by_role("button", name="Forget it").click()
    expect(page.get_by_text("was forgotten")).to_be_visible()
    assert not any(":summary:" in key for key in shared_store.records())


def test_a_search_tells_what_the_model_had_from_what_is_not_stored(replicas_with, standin, page):
    replicas = replicas_with({"window": 4000, "strategy": "truncate", "lookups": True})
    request = user(f"{big(100, 'rule')}\nRefund order K-1001.")
    history = [system(), user(), assistant(f"{big(300)}\nSee F-2002.\n{big(300)}"), *chat(3)]
    history += [user("The locker code is L-3003."), assistant()]
    history += [request, *tool_loop(12), *lookup("locker code"), calls("read"), result("Recent is order R-4004.")]
    answers = [replicas.send(messages, "task", tools=SHELL) for messages in turns(history)]
    sent = standin.turns[-1]
    open_turn(page, replicas, answers[-1])
    outcome, search = page.locator("#turn output"), page.get_by_label("Search this turn")

    for order in ("K-1001", "L-3003"):  # in a kept message, and in what a look-up found
        assert order in sent.text
        search.fill(order)
        expect(outcome).to_contain_text("The model had it.")
        expect(page.locator("mark[aria-current]")).to_have_text(order)
        expect(page.locator("mark[aria-current]")).to_be_in_viewport()
        expect(search).to_be_in_viewport()

    search.fill("R-4004")
    expect(outcome).to_contain_text("Not in the stored text.")
    not_stored = numbers_after("not stored in full:", outcome.text_content())
    assert len(history) in not_stored and "R-4004" in sent.text
    assert [history[number - 1] for number in sorted(not_stored)] == [m for m in sent.messages[2:] if m in history]

    search.fill("F-2002")
    expect(outcome).to_contain_text("Not in the stored text.")
    folded = numbers_after("Folded:", part(page, "Messages").text_content())
    assert 3 in folded - not_stored and "F-2002" not in sent.text
    recent = history[max(folded) :]
    assert len(sent.messages) == len(recent) + 2  # with the system prompt and the kept request


def test_lookups_are_listed_by_what_came_of_them_with_the_size_that_was_sent(replicas_with, standin, page):
    replicas = replicas_with({"window": 4000, "strategy": "truncate", "lookups": True})
    history = [system(), user("The locker code is 4417."), assistant(), user(big(1200, "rule"))]
    history += [*tool_loop(8), *lookup("locker code"), *lookup("zebra")]
    answers = [replicas.send(messages, "task", tools=SHELL) for messages in turns(history)]
    found, nothing = standin.turns[-1].messages[-3]["content"], standin.turns[-1].messages[-1]["content"]
    open_turn(page, replicas, answers[-1])
    size = counter("")(found)
    expect(part(page, "Recalled").locator("summary")).to_have_text(f"Message {len(history) - 2} bash, {size} tokens")
    assert part(page, "Recalled").locator("pre").text_content() == found
    assert part(page, "Found nothing").locator("pre").text_content() == nothing
    expect(part(page, "Kept whole")).to_contain_text("Only this start is stored.")


def test_a_lookup_whose_answer_was_stubbed_is_not_listed_as_recalled(replicas_with, standin, page):
    replicas = replicas_with({"window": 4000, "strategy": "prune_tools", "lookups": True})
    history = [system(), user("Read them all."), *tool_loop(3, 900), *lookup("#4"), *tool_loop(2, 900)]
    answers = [replicas.send(messages, "task", tools=SHELL) for messages in turns(history)]
    sent = standin.turns[-1].messages
    stub = sent[sent.index(lookup("#4")[0]) + 1]["content"]
    assert "left out to save room" in stub
    assert any("[Quoted from earlier" in turn.text for turn in standin.turns)
    open_turn(page, replicas, answers[-1])
    assert stub in part(page, "Stubbed").locator("pre").all_text_contents()
    expect(part(page, "Recalled")).to_have_count(0)


def test_a_turn_that_did_not_send_every_message_says_so(replicas_with, standin, page):
    replicas = replicas_with({"window": 4000})
    cleared = [system(), *chat(4), user("/context clear")]
    answer = replicas.send(cleared, "chat")
    open_turn(page, replicas, answer)
    expect(part(page, "Messages")).to_contain_text("Nothing was sent")
    assert not standin.turns

    history = [*cleared, assistant(answer.json()["choices"][0]["message"]["content"]), user("Anew.")]
    open_turn(page, replicas, replicas.send(history, "chat"))
    left_out = numbers_after("commands:", part(page, "Messages").text_content())
    others = [message for number, message in enumerate(history, 1) if number not in left_out]
    assert standin.turns[-1].messages == others == [system(), user("Anew.")]


def test_a_relayed_request_and_one_that_reached_no_upstream_say_so(replicas_with, page):
    replicas = replicas_with({"window": 4000})
    relayed = replicas.send(None, "held", path="/v1/responses", input="Go on.", conversation="conv_1")
    open_turn(page, replicas, relayed)
    expect(part(page, "Messages")).to_contain_text("relayed as it came")
    expect(page.locator(".advice").first).to_contain_text("relayed without compaction")

    replicas = replicas_with({"window": 4000}, upstream=f"http://127.0.0.1:{free_port()}/v1")
    open_turn(page, replicas, replicas.send([user()], "lost"))
    expect(part(page, "Messages")).to_contain_text("never reached the upstream")


@pytest.mark.parametrize("label", [None, "named"])
def test_a_turns_number_is_that_of_its_request(replicas_with, page, label):
    replicas = replicas_with({"window": 4000})
    answers = [replicas.send(messages, label) for messages in turns(chat(4))]
    open_turn(page, replicas, answers[2])
    expect(page.get_by_role("heading", name="What the model was sent")).to_contain_text("in turn 3")
    expect(figure(page, "Turns", "#detail")).to_have_text("4")


def test_a_fold_that_is_asked_for_is_made_or_declined_with_a_reason(replicas_with, standin, page):
    replicas = replicas_with({"window": 4000, "strategy": "prune_tools"})  # which leaves a chat as it is
    history = [system(), *chat(12), user()]
    replicas.send(history, "chat")
    page.goto(replicas.dashboard)
    page.get_by_role("button", name="Fold at").click()
    expect(page.get_by_role("button", name="Withdraw")).to_be_visible()
    history += [assistant(), user()]
    assert action(replicas.send(history, "chat")) == "none" and standin.turns[-1].messages == history
    expect(page.get_by_role("status").first).to_contain_text("No fold. A fold was asked for, but")
    expect(page.get_by_role("button", name="Fold at")).to_be_visible()


def test_a_link_lands_on_its_turn_and_a_request_id_is_found_beside_a_label_that_holds_it(replicas_with, page):
    replicas = replicas_with({"window": 4000})
    answers = [replicas.send(messages, "task") for messages in turns(HISTORY)]
    request_id = answers[3].headers["x-foldline-request-id"]
    replicas.send([user()], f"about {request_id}")
    heading = page.get_by_role("heading", name="What the model was sent")
    open_turn(page, replicas, answers[-1])
    expect(heading).to_be_in_viewport()

    page.get_by_label("Search conversations").fill(request_id)
    expect(page.locator(".list li b")).to_have_text(["task", f"about {request_id}"])
    for _ in range(2):  # the second time, the address stays the same
        page.evaluate("scrollTo(0, 0)")
        page.get_by_text("has this request id").click()
        expect(heading).to_contain_text("in turn 4")
        expect(heading).to_be_in_viewport()


def test_shortened_and_unused_tools_are_those_that_the_upstream_got(replicas_with, standin, page):
    replicas = replicas_with({"window": 4000})
    tools = catalogue(100)
    called = tools[7]["function"]["name"]
    answer = replicas.send([system(), user("Cancel my parcel."), calls(called), result()], "shop", tools=tools)
    forms = forms_in(standin.turns[-1].body)
    open_turn(page, replicas, answer)
    terse = sorted(name for name in forms if forms[name] == "terse")
    listed = sorted({tool["function"]["name"] for tool in tools} - set(forms))
    expect(part(page, "Terse tools")).to_have_text(", ".join(terse))
    expect(part(page, "Listed tools")).to_have_text(", ".join(listed))
    for report in (page.locator("#detail .tools"), page.get_by_role("region", name="Tool definitions", exact=True)):
        expect(report).to_contain_text(re.compile("100 definitions took .* The 99 never called"))
        report.locator("summary").click()
        expect(report.get_by_role("row", name=f"{called} Called")).to_be_visible()


def test_a_chain_that_could_not_be_put_together_brings_advice(replicas_with, standin, page):
    replicas = replicas_with({"window": 4000})
    replicas.send(None, "chain", path="/v1/responses", input="Go on.", previous_response_id="resp_elsewhere")
    assert standin.others[-1].body["previous_response_id"] == "resp_elsewhere"
    replicas.flush()
    page.goto(replicas.dashboard)
    expect(page.locator(".advice").first).to_contain_text("could not put together a history")
