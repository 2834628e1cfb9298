"""A real Chromium. Import the `browser` fixture into a test module to use it."""

import os
import shutil
from contextlib import contextmanager
from dataclasses import dataclass, field

import pytest
from playwright.sync_api import Page, sync_playwright

NAMES = ("chromium", "chromium-browser", "google-chrome")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    """For one module at a time, because Playwright's event loop keeps other tests from starting their own."""
    if not (program := next(filter(None, map(shutil.which, NAMES)), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on the PATH")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=QUIET) as launched:
        yield launched


@dataclass
class Visit:
    page: Page
    trouble: list[str] = field(default_factory=list)  # Requests, console errors, exceptions and dialogs.


@contextmanager
def offline(browser, path, width=1280):
    """Open a page from a file, with no network, once all its plots are drawn."""
    with browser.new_context(viewport={"width": width, "height": 900}, offline=True) as context:
        visit, address = Visit(context.new_page()), path.resolve().as_uri()
        page, note = visit.page, visit.trouble.append
        page.on("request", lambda request: request.url == address or note(f"request: {request.url}"))
        page.on("console", lambda message: message.type in ("error", "warning") and note(f"console: {message.text}"))
        page.on("pageerror", lambda error: note(f"exception: {error}"))
        page.on("dialog", lambda dialog: (note(f"dialog: {dialog.message}"), dialog.dismiss()))
        page.goto(address)
        page.locator(".plot:not(:has(.main-svg))").first.wait_for(state="detached")
        yield visit
