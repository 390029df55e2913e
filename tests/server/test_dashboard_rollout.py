"""The figures that decide a rollout are what the upstream billed, on each store and through two replicas."""

import asyncio
import csv
import io
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from statistics import mean

import pytest
from playwright.sync_api import expect

from foldline.core.usage import Usage
from foldline.store.urls import open_store
from tests.histories import big, chat, system, tool_loop, turns, user
from tests.reports.examples import record, subject, turn
from tests.reports.replicas import PRICE
from tests.server.browser import figure
from tests.standin import action, chunk, opened, size_of

DAY = 86_400


@pytest.fixture(autouse=True)
def _upstream_takes_any_size(standin):
    standin.window = 100_000


def billed(seen):
    return size_of(seen.messages) * PRICE["input"] / 1e6


def task(name, steps):
    return [system(), user(f"Do {name}."), *tool_loop(steps)]


def days_ago(days):
    return datetime.now(UTC).date() - timedelta(days)


def record_in(store_url, *events):
    async def write():
        store = open_store(store_url, 7 * DAY, None)
        await record(store, *events)
        await store.close()

    with ThreadPoolExecutor() as thread:  # the browser's driver has this thread's event loop
        thread.submit(asyncio.run, write()).result()


def test_a_rollout_is_compared_without_the_shadow_phase_before_it(replicas_with, standin, page):
    shadow = replicas_with({"window": 4000, "shadow": True})
    for n in range(30):
        shadow.send(task(n, 1), f"early {n}")  # far cheaper than any turn of the rollout
    shadow.flush()
    replicas = replicas_with({"window": 4000, "rollout": "50%"})
    for n in range(4):
        replicas.send(task(n, 2), f"early {n}")

    costs = {"Compacted": [], "Shadowed": []}
    for n in range(32):
        answer = replicas.send(task(n, 10 + n % 3), f"later {n}")
        costs["Shadowed" if action(answer) == "shadow" else "Compacted"].append(billed(standin.turns[-1]))
        if n == 9:
            replicas.flush()
            page.goto(replicas.dashboard)
            expect(page.locator(".verdict")).to_contain_text("Too few to tell")

    saving = 1 - mean(costs["Compacted"]) / mean(costs["Shadowed"])
    replicas.flush()
    page.reload()
    expect(page.locator(".verdict")).to_contain_text(f"A compacted turn cost {saving:.0%} less")
    for group, its_costs in costs.items():
        cells = page.get_by_role("row", name=group).get_by_role("cell")
        expect(cells.nth(1)).to_have_text(str(len(its_costs)))
        assert float(cells.nth(2).text_content().removeprefix("$")) == pytest.approx(mean(its_costs), rel=0.01)
    expect(page.locator(".rollout")).to_contain_text("Leaves out 4 conversations")


def test_in_shadow_mode_the_largest_projection_comes_first(replicas_with, page):
    replicas = replicas_with({"window": 4000, "shadow": True})
    for label, steps in (("middling", 14), ("largest", 24), ("small", 2)):
        for messages in turns(task(label, steps))[-3:]:
            replicas.send(messages, label)
    replicas.flush()
    page.goto(f"{replicas.dashboard}#order=saving")
    expect(page.locator(".list li b")).to_have_text(["largest", "middling", "small"])


def test_an_error_inside_a_stream_is_a_failure_that_costs_and_saves_nothing(replicas_with, standin, page):
    async def break_off(request, _):
        stream = await opened(request)
        await stream.write(
            chunk("Half an") + b'data: {"error": {"message": "Overloaded.", "type": "server_error"}}\n\n'
        )
        return stream

    standin.on_turn = break_off
    replicas = replicas_with({"window": 4000})
    assert replicas.send(task("it", 20), "task", stream=True).status_code == 200
    replicas.flush()
    page.goto(replicas.dashboard)
    expect(figure(page, "Failed")).to_have_text("1")
    expect(figure(page, "Saved")).to_have_text("$0.00")
    expect(figure(page, "Tokens saved")).to_have_text("0")
    expect(page.locator(".headline")).to_contain_text("No request was served.")


def test_a_month_is_shown_whole_and_its_csv_has_the_pages_figures(replicas_with, shared_store, page):
    replicas = replicas_with({"window": 4000})
    record_in(shared_store.url, turn(subject("old"), time=time.time() - 25 * DAY, usage=Usage(100)))
    for messages in turns(task("it", 20))[-4:]:
        replicas.send(messages, "task")
    replicas.flush()
    page.goto(f"{replicas.dashboard}#since={days_ago(30)}")
    expect(page.locator(".headline")).to_contain_text("in 5 requests")
    first = days_ago(25)
    expect(page.locator(".range")).to_contain_text(f"start on {first:%b} {first.day}, {first.year}")

    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    assert download.value.suggested_filename == f"foldline-totals-{first}-to-{days_ago(0)}.csv"
    content = download.value.path().read_bytes()
    assert content.startswith(b"\xef\xbb\xbf")
    rows = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))
    assert [(row["date"], row["requests"]) for row in rows] == [(str(first), "1"), (str(days_ago(0)), "4")]
    shown = figure(page, "Tokens saved").text_content()
    assert float(shown.removesuffix("K")) * 1000 == pytest.approx(int(rows[1]["tokens_saved"]), rel=0.01)


def test_a_typed_date_is_taken_as_typed_by_the_totals_and_the_list(replicas_with, shared_store, page):
    replicas = replicas_with({"window": 4000})
    record_in(shared_store.url, turn(subject("earlier"), time=time.time() - 3 * DAY))
    replicas.send([user()], "today")
    replicas.flush()
    page.goto(replicas.dashboard)
    labels = page.locator(".list li b")
    expect(labels).to_have_text(["today", "earlier"])

    def type_date(field, day, pause=0):
        page.get_by_label(field).blur()
        page.get_by_label(field).focus()
        for key in f"{day:%m%d%Y}":
            page.keyboard.press(key)
            page.clock.run_for(pause)
        expect(page.get_by_label(field)).to_have_value(str(day))

    eleventh_month = days_ago(380).replace(month=11, day=5)
    type_date("First day", eleventh_month, pause=1000)  # so slowly that the page follows each key
    type_date("Last day", days_ago(2))
    expect(labels).to_have_text(["earlier"])
    expect(page.get_by_label("First day")).to_have_value(str(eleventh_month))

    type_date("First day", days_ago(2))
    expect(page.locator(".headline")).to_contain_text("There was no request.")
    expect(labels).to_have_count(0)

    type_date("First day", days_ago(1))
    expect(page.get_by_role("alert")).to_contain_text("is after until")
    expect(page.locator(".headline")).to_have_count(0)
    type_date("Last day", days_ago(0))
    expect(labels).to_have_text(["today"])


def test_a_front_end_that_trims_its_history_is_one_conversation_with_advice(replicas_with, page):
    replicas = replicas_with({"window": 4000})
    for messages in turns(chat(30, tokens=60)):
        replicas.send([system(), *messages[-11:]])
        replicas.flush()
    replicas.send([system(), user("Something else."), *chat(3, tokens=80)[1:], user(big(20))])
    replicas.flush()
    page.goto(replicas.dashboard)
    expect(page.locator(".list li")).to_have_count(2)
    expect(page.locator(".list li").last).to_contain_text("30 turns")
    expect(page.locator(".advice").first).to_contain_text("Raise the context size or message limit")
