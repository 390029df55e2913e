"""Chromium, for the tests of the dashboard."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.programs import need

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    chromium = need("chromium", "apt install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """Any error in a script, and anything that the Content-Security-Policy blocks, fails the test."""
    with browser.new_context(locale="en-US") as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.clock.install()
        yield page
    assert not faults


def figure(page, name, within=".headline"):
    return page.locator(within).locator(f"dt:text-is('{name}') + dd")
