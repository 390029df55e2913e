"""The page in Chromium, on the real admin API and store."""

import contextlib

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from foldline.config.settings import Settings
from foldline.core.usage import Usage
from tests.programs import need
from tests.reports.examples import noted, side_call, subject, turn
from tests.reports.served import Served

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'
PRICE = {"input": 10, "output": 0, "cache_read": 1}

expect.set_options(timeout=30_000)


class Site(Served):
    def turn(self, label="fix-login", before=1000, after=None, tenant="default", model="priced", note=None, **fields):
        whose = subject(label.encode().hex(), label=label, tenant=tenant, model=model)
        prompt = {"conversation": noted(note).conversation, "checkpoint": noted(note).checkpoint} if note else {}
        sizes = {"before": before, "after": after or before, "budget": 10_000, "threshold": 8000}
        self.record(turn(whose, **{**sizes, "usage": Usage(after or before), **prompt, **fields}))

    def folded_conversation(self, label="fix-login", note="The task was to fix the login.", **fields):
        self.turn(label, 4000, **fields)
        self.turn(label, 9000, 3000, cause="threshold", note=note, **fields)
        self.turn(label, 12000, 6000, note=note, **fields)


@pytest.fixture(scope="module")
def browser():
    chromium = need("chromium", "apt install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def site_with(tmp_path):
    with contextlib.ExitStack() as sites:
        usual = {"models": {"priced": {"price": PRICE}}}
        yield lambda **given: sites.enter_context(contextlib.closing(Site(tmp_path, Settings(**usual, **given))))


@pytest.fixture
def site(site_with):
    return site_with()


@pytest.fixture
def page(browser, site_with):
    """Any error in a script, and anything that the Content-Security-Policy blocks, fails the test."""
    with browser.new_context() as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.clock.install()
        yield page
    assert not faults


def figure(page, name, within=".headline"):
    return page.locator(within).locator(f"dt:text-is('{name}') + dd")


def skip_to_refresh(page):
    page.clock.run_for(2000)


def test_an_empty_page_says_how_to_start_and_fills_by_itself(site, page):
    page.goto(f"{site.url}/dashboard/")
    expect(page.get_by_text(f"{site.url}/v1")).to_be_visible()
    site.turn()
    expect(page.get_by_role("heading", name="fix-login")).to_be_visible()


def test_totals_show_tokens_and_money_and_nothing_is_loaded_from_elsewhere(site, page):
    site.folded_conversation()
    site.turn("other", usage=Usage(1000, cache_read=700), degraded=("store",))
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(f"{site.url}/dashboard")
    shown = {"Tokens saved": "12K", "Cache hit rate": "5%", "Folds": "1", "Turns past overflow": "1", "Degraded": "1"}
    for name, value in shown.items():
        expect(figure(page, name)).to_have_text(value)
    expect(figure(page, "Paid", ".breakdown")).to_have_text("$0.13")
    expect(figure(page, "Uncompacted", ".breakdown")).to_have_text("$0.25")
    expect(figure(page, "Net saving")).to_have_text("$0.12")
    assert all(url.startswith(site.url) for url in asked)


def test_a_loss_shows_as_negative_and_an_unknown_price_as_unknown(site, page):
    site.turn("dear")
    site.turn("odd", model="nobody-knows")
    site.record(side_call(subject(b"dear".hex()), usage=Usage(150_000)))
    page.goto(f"{site.url}/dashboard")
    expect(figure(page, "Net saving").locator(".bad")).to_have_text("−$1.50")
    expect(page.get_by_role("row", name="nobody-knows").get_by_role("cell", name="unknown")).to_have_count(3)
    expect(page.get_by_text("Leaves out 1 call of unknown price")).to_be_visible()


def test_a_conversation_shows_its_chart_events_and_note(site, page):
    site.folded_conversation()
    page.goto(f"{site.url}/dashboard")
    expect(page.get_by_role("region", name="Note")).to_have_text("The task was to fix the login.")
    expect(page.get_by_role("row", name="auto_compact")).to_contain_text("9K → 3K")
    chart = page.get_by_role("slider")
    expect(chart.locator(".fold")).to_have_count(1)
    history, threshold, forwarded = (
        chart.locator(line).bounding_box()["y"] for line in (".history .line", ".threshold", ".forwarded .line")
    )
    assert history < threshold < forwarded
    chart.hover()
    expect(page.locator("figcaption")).to_contain_text("Forwarded 3,000")


def test_a_single_request_with_an_unknown_window_is_drawn(site, page):
    site.turn(budget=None, threshold=None)
    page.goto(f"{site.url}/dashboard")
    expect(page.locator("figcaption")).to_contain_text("Threshold unknown")
    assert "NaN" not in page.content()


def test_users_text_stays_text(site, page):
    site.folded_conversation(MARKUP, note=MARKUP, tenant=MARKUP, model=MARKUP)
    page.goto(f"{site.url}/dashboard")
    expect(page.get_by_role("region", name="Note")).to_have_text(MARKUP)
    expect(page.get_by_role("heading", name=MARKUP)).to_be_visible()
    expect(page.get_by_role("cell", name=MARKUP)).to_have_count(2)
    expect(page.locator("main img")).to_have_count(0)


def test_hidden_notes_are_said_to_be_hidden(site_with, page):
    site = site_with(tenants={"legal": {"hide_notes": True}})
    site.folded_conversation(tenant="legal")
    page.goto(f"{site.url}/dashboard")
    expect(page.get_by_text("notes are hidden")).to_be_visible()


def test_the_keyboard_opens_reads_folds_and_forgets_a_conversation(site, page):
    site.folded_conversation()
    site.turn("newer")
    page.goto(f"{site.url}/dashboard")
    page.get_by_role("link", name="newer").focus()

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    press("Tab", "Enter")
    expect(page.get_by_role("heading", name="fix-login")).to_be_visible()
    press("Tab", "Enter")
    expect(page.get_by_role("button", name="Will fold")).to_be_focused()
    press("Tab", "Tab", "Home", "ArrowRight")
    spoken = "Request 2: history 9,000, forwarded 3,000, folded"
    expect(page.get_by_role("slider")).to_have_attribute("aria-valuetext", spoken)
    press("Shift+Tab", "Enter", "Enter")  # the dialog's first choice is to cancel
    expect(page.get_by_role("button", name="Forget", exact=True)).to_be_focused()
    assert len(httpx.get(f"{site.url}/foldline/api/conversations").json()["conversations"]) == 2
    press("Enter", "Tab", "Enter")
    expect(page.get_by_text("was forgotten")).to_be_visible()
    expect(page.get_by_role("listitem")).to_have_count(1)


def test_a_refresh_keeps_the_focus_the_selection_and_the_open_conversation(site, page):
    site.turn("oldest")
    site.turn("older")
    site.folded_conversation(note="A long note.\n" * 200)
    page.goto(f"{site.url}/dashboard")
    note = page.get_by_role("region", name="Note")
    note.evaluate("note => { note.scrollTop = 300; getSelection().selectAllChildren(note) }")
    page.get_by_role("link", name="oldest").focus()
    selected = page.evaluate("String(getSelection())")
    site.turn("oldest")
    site.turn("newest")
    skip_to_refresh(page)
    expect(page.locator("li b")).to_have_text(["newest", "oldest", "fix-login", "older"])
    expect(page.get_by_role("link", name="oldest")).to_be_focused()
    assert note.evaluate("note => note.scrollTop") == 300
    assert page.evaluate("String(getSelection())") == selected != ""


def test_conversations_are_paged_and_filtered_by_tenant(site, page):
    site.turn("theirs", tenant="support")
    for number in range(26):
        site.turn(f"ours-{number}")
    page.goto(f"{site.url}/dashboard")
    page.get_by_role("link", name="Older").click()
    expect(page.locator("li b")).to_have_text(["ours-0", "theirs"])
    page.get_by_label("Tenant", exact=True).select_option("support")
    expect(page.locator("li b")).to_have_text(["theirs"])
    page.go_back()
    expect(page.get_by_label("Tenant", exact=True)).to_have_value("")


def test_the_token_is_asked_for_and_kept_until_signing_out(site_with, page):
    site = site_with(admin_token="sesame")
    site.turn()
    page.goto(f"{site.url}/dashboard")
    for token, outcome in [("wrong", "That token is wrong."), ("sesame", "Tokens saved")]:
        page.get_by_label("Token", exact=True).fill(token)
        page.keyboard.press("Enter")
        expect(page.get_by_text(outcome)).to_be_visible()
    assert "sesame" not in page.url
    page.reload()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token", exact=True)).to_be_focused()
    assert "fix-login" not in page.content()


def test_a_failure_is_named_while_the_last_figures_stay_and_it_clears_by_itself(site, page):
    site.folded_conversation()
    page.goto(f"{site.url}/dashboard")
    expect(figure(page, "Folds")).to_have_text("1")
    page.route("**/api/**", lambda route: route.fulfill(status=503, json={"detail": "The store is not available."}))
    skip_to_refresh(page)
    expect(page.get_by_role("alert")).to_contain_text("The store is not available.")
    expect(figure(page, "Folds")).to_have_text("1")
    page.unroute_all()
    skip_to_refresh(page)
    expect(page.get_by_text("Live", exact=True)).to_be_visible()
    site.close()
    page.get_by_role("button", name="Fold at").click()
    expect(page.get_by_role("alert")).to_have_text("That did not work. Foldline does not answer.")


def test_it_follows_the_colour_scheme_and_fits_a_phone(site, page):
    site.folded_conversation("long" * 20, note="word" * 500, model="model" * 30)
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"{site.url}/dashboard")
    expect(page.get_by_role("slider")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    for scheme, colour in [("light", "rgb(255, 255, 255)"), ("dark", "rgb(23, 27, 32)")]:
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("#detail")).to_have_css("background-color", colour)


def test_only_the_pages_own_files_are_served_and_never_in_a_frame(site):
    assert "frame-ancestors 'none'" in httpx.get(f"{site.url}/dashboard").headers["content-security-policy"]
    for name in ("missing.js", "..%2F__init__.py", "%00"):
        assert httpx.get(f"{site.url}/dashboard/{name}").status_code == 404
