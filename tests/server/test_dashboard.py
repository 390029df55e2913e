"""The page in Chromium, on the real admin API and store."""

import contextlib
from datetime import date, timedelta

import httpx
import pytest
from playwright.sync_api import expect

from foldline.config.settings import Settings
from foldline.core.usage import Usage
from tests.reports.examples import noted, side_call, subject, turn
from tests.reports.served import Served
from tests.server.browser import figure

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'
PRICE = {"input": 10, "output": 0, "cache_read": 1}


class Site(Served):
    def turn(self, label="fix-login", before=1000, after=None, note=None, whose=(), **fields):
        about = subject(label.encode().hex(), label=label, **dict(whose))
        prompt = {"conversation": noted(note).conversation, "checkpoint": noted(note).checkpoint} if note else {}
        sizes = {"before": before, "after": after or before, "budget": 10_000, "threshold": 8000}
        self.record(turn(about, **{**sizes, "usage": Usage(after or before), **prompt, **fields}))

    def folded_conversation(self, label="fix-login", note="The task was to fix the login.", **fields):
        self.turn(label, 4000, **fields)
        self.turn(label, 9000, 3000, "An earlier note, with order 17.", cause="threshold", request_id="r2", **fields)
        self.turn(label, 12000, 6000, note, **fields)


@pytest.fixture
def site_with(tmp_path):
    with contextlib.ExitStack() as sites:
        usual = {"models": {"priced": {"price": PRICE}}}
        yield lambda **given: sites.enter_context(contextlib.closing(Site(tmp_path, Settings(**usual, **given))))


@pytest.fixture
def site(site_with):
    return site_with()


def skip_to_refresh(page):
    page.clock.fast_forward(2000)


def test_an_empty_page_says_how_to_start_and_fills_by_itself(site, page):
    page.goto(f"{site.url}/dashboard/")
    expect(page.get_by_text(f"{site.url}/v1")).to_be_visible()
    site.turn(budget=None, threshold=None, degraded=("window_unknown",))
    skip_to_refresh(page)
    expect(page.get_by_role("heading", name="fix-login")).to_be_visible()
    expect(page.locator("figcaption")).to_contain_text("Threshold unknown")
    expect(page.locator(".advice").first).to_contain_text("Set window for this model")
    assert "NaN" not in page.content()


def test_totals_show_losses_failures_and_projections_and_nothing_is_loaded_from_elsewhere(site, page):
    site.turn("dear", lookups=("order 17",))
    site.turn("dear", status=500, usage=None)
    site.record(side_call(subject(b"dear".hex()), usage=Usage(150_000)))
    site.turn("odd", whose={"model": "nobody-knows"})
    site.turn("watched", 9000, 3000, action="shadow", cause="threshold", usage=Usage(9000))
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(f"{site.url}/dashboard#conversation=dear")
    expect(figure(page, "Saved").locator(".bad")).to_have_text("−$1.50")
    for name, value in {"Tokens saved": "−150K", "Folds": "0", "Failed": "1"}.items():
        expect(figure(page, name)).to_have_text(value)
    expect(figure(page, "Would save", ".rollout")).to_have_text("$0.06")
    expect(page.get_by_role("region", name="Groups")).to_have_count(0)  # shadow mode alone is no rollout
    expect(page.get_by_role("list", name="Events")).to_contain_text("failed with status 500")
    page.get_by_role("listitem").filter(has_text="Look-up order 17").get_by_role("link").click()
    expect(figure(page, "Looked up", "#turn")).to_have_text("order 17")
    expect(page.get_by_role("row", name="nobody-knows").get_by_role("cell", name="unknown")).to_have_count(2)
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    assert "nobody-knows" in download.value.path().read_text()
    page.get_by_label("Last day").fill(str(date.today() - timedelta(days=3)))
    expect(figure(page, "Failed")).to_have_text("0")
    page.get_by_label("Last day").fill("2020-01-31")
    expect(page.get_by_role("alert")).to_contain_text("There are totals only from")
    expect(page.locator(".headline")).to_have_count(0)
    page.reload()
    page.get_by_role("link", name="Start over").click()
    expect(figure(page, "Failed")).to_have_text("1")
    assert all(url.removeprefix("blob:").startswith(site.url) for url in asked)


def test_a_turn_opens_from_the_chart_an_event_or_its_request_id_and_its_note_can_be_searched(site, page):
    site.folded_conversation()
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(f"{site.url}/dashboard")
    note = page.get_by_role("region", name="Note")
    for opening in (
        page.get_by_role("slider").click,
        page.get_by_role("link", name="Turn 2").click,
        lambda: (page.get_by_label("Search conversations").fill("r2"), page.get_by_text("has this request id").click()),
    ):
        expect(note).to_have_text("The task was to fix the login.")
        opening()
        expect(note).to_have_text("An earlier note, with order 17.")
        page.get_by_role("link", name="Latest").click()
    page.get_by_label("Search this turn").fill("THE")
    expect(note.locator("mark")).to_have_text(["The", "the"])
    page.get_by_role("button", name="Copy").click()
    assert page.evaluate("navigator.clipboard.readText()") == "The task was to fix the login."
    expect(page.get_by_role("list", name="Events")).to_contain_text("9K → 3KThe prompt passed the threshold.")


def test_a_threshold_that_is_a_forecast_is_named_but_not_drawn(site, page):
    for number in range(6):
        site.turn("fixed", threshold=8000 + number)
        site.turn("auto", threshold=4000 + 700 * number)
    for label, key, lines in (("fixed", "Threshold 8,005", 1), ("auto", "Next fold at about 7,500", 0)):
        page.goto(f"{site.url}/dashboard#conversation={label}")
        expect(page.locator("figcaption")).to_contain_text(key)
        expect(page.locator("#chart .threshold")).to_have_count(lines)


def test_users_text_stays_text_and_keeps_its_direction(site_with, page):
    site = site_with(tenants={"legal": {"hide_notes": True}})
    site.folded_conversation("hidden", whose={"tenant": "legal"})
    site.folded_conversation(
        MARKUP, f"{MARKUP}\n[user 1] שלום", whose=dict.fromkeys(("tenant", "model", "user"), MARKUP)
    )
    page.goto(f"{site.url}/dashboard")
    note = page.get_by_role("region", name="Note")
    expect(note).to_contain_text(MARKUP)
    expect(page.get_by_role("heading", name=MARKUP)).to_be_visible()
    expect(page.locator("main img")).to_have_count(0)
    page.get_by_label("Search this turn").fill("שלום")
    assert note.locator("mark").bounding_box()["x"] > note.bounding_box()["x"] + note.bounding_box()["width"] / 2
    page.get_by_role("link", name="hidden").click()
    expect(page.get_by_text("notes are hidden")).to_be_visible()


def test_the_keyboard_opens_folds_withdraws_and_forgets(site, page):
    site.turn("hers too", whose={"user": "ann"})
    site.folded_conversation(whose={"user": "ann"})
    site.turn("tiny", 115)
    page.goto(f"{site.url}/dashboard")

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    expect(page.get_by_role("heading", name="tiny")).to_be_visible()
    press("Tab", "Enter", "Enter")
    expect(page.get_by_text("115 tokens, which is too few")).to_be_visible()
    press("Shift+Tab", "ArrowDown", "Enter")
    expect(page.get_by_role("heading", name="fix-login")).to_be_visible()
    press("Tab", "Enter")
    expect(page.get_by_role("button", name="Withdraw")).to_be_focused()
    press("Enter")
    expect(page.get_by_role("button", name="Fold at")).to_be_focused()
    press("Tab", "Tab", "Home", "ArrowRight")
    spoken = "Turn 2: history 9,000, forwarded 3,000, folded"
    expect(page.get_by_role("slider")).to_have_attribute("aria-valuetext", spoken)
    press("Shift+Tab", "Enter", "Enter")  # the dialog's first choice is to cancel
    expect(page.get_by_role("button", name="Forget", exact=True)).to_be_focused()
    assert len(httpx.get(f"{site.url}/foldline/api/conversations").json()["conversations"]) == 3
    press("Enter", "Shift+Tab", "Space", "Tab", "Tab", "Enter")
    expect(page.get_by_text("was forgotten")).to_be_visible()
    expect(page.locator(".list li b")).to_have_text(["tiny"])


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
    expect(page.locator(".list li b")).to_have_text(["newest", "oldest", "fix-login", "older"])
    expect(page.get_by_role("link", name="oldest")).to_be_focused()
    assert note.evaluate("note => note.scrollTop") == 300
    assert page.evaluate("String(getSelection())") == selected != ""


def test_the_list_is_paged_both_ways_ordered_and_filtered(site, page):
    site.turn("theirs", 5000, whose={"tenant": "support"})
    for number in range(49):
        site.turn(f"ours-{number}")
    labels = page.locator(".list li b")
    page.goto(f"{site.url}/dashboard#cursor=nonsense")
    expect(page.get_by_role("alert")).to_contain_text("no place in the list")
    page.get_by_role("link", name="Start over").click()
    labels.last.scroll_into_view_if_needed()
    page.get_by_role("link", name="Older").click()
    expect(labels.filter(has_text="ours-23")).to_be_in_viewport()
    page.get_by_role("link", name="Newer").click()
    expect(labels.first).to_have_text("ours-48")
    page.get_by_label("Order").select_option("Cost")
    expect(labels.first).to_have_text("theirs")
    page.get_by_label("Tenant", exact=True).select_option("support")
    page.reload()
    expect(labels).to_have_text(["theirs"])
    expect(page.locator("#tenant option")).to_have_text(["All tenants", "default", "support"])


def test_the_token_is_asked_for_and_kept_until_signing_out(site_with, page):
    site = site_with(admin_token="sesame")
    site.turn()
    page.goto(f"{site.url}/dashboard")
    for token, outcome in [("wrong", "That token is wrong."), ("sesame", "Cache hit rate")]:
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
    page.get_by_role("button", name="Fold at").click()
    expect(page.get_by_role("alert")).to_contain_text("That did not work.")
    page.unroute_all()
    skip_to_refresh(page)
    expect(page.get_by_text("Live", exact=True)).to_be_visible()
    expect(page.locator("#problem")).to_be_empty()


def test_it_follows_the_colour_scheme_and_fits_a_phone(site, page):
    site.folded_conversation("long" * 20, note="word" * 500, whose={"model": "model" * 30})
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"{site.url}/dashboard")
    expect(page.get_by_role("slider")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    for scheme, colour in [("light", "rgb(255, 255, 255)"), ("dark", "rgb(23, 27, 32)")]:
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("#detail")).to_have_css("background-color", colour)
    page.goto(f"{site.url}/foldline/api/docs")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_only_the_pages_own_files_are_served_and_never_in_a_frame(site):
    assert "frame-ancestors 'none'" in httpx.get(f"{site.url}/dashboard").headers["content-security-policy"]
    for name in ("missing.js", "..%2F__init__.py", "%00"):
        assert httpx.get(f"{site.url}/dashboard/{name}").status_code == 404
