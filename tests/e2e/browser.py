"""Opens HTML pages in headless Chromium through Playwright.

The browser cannot resolve any host name. open_page() fails the test if a page logs a
message, throws, opens a dialog or makes a request.
"""

import contextlib
import importlib
import shutil
import sys
from pathlib import Path

DEPS = Path(__file__).resolve().parents[2] / ".deps"
sys.path.append(str(DEPS / "playwright"))


def playwright():
    """Imports Playwright lazily, because it is installed only for the browser tests."""
    return importlib.import_module("playwright.sync_api")


def expect(*arguments):
    """Returns Playwright's expect(), with a timeout that suits a loaded machine."""
    playwright().expect.set_options(timeout=60_000)
    return playwright().expect(*arguments)


@contextlib.contextmanager
def chromium(**options):
    """Yields a blank page in a new browser. `options` go to Playwright's new_context()."""
    flags = [
        "--no-sandbox",
        "--disable-gpu",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with playwright().sync_playwright() as driver:
        program = shutil.which("chromium")
        browser = driver.chromium.launch(executable_path=program, args=flags)
        options = {"viewport": {"width": 1360, "height": 900}, **options}
        context = browser.new_context(service_workers="block", **options)
        context.set_default_timeout(120_000)
        yield context.new_page()
        browser.close()


@contextlib.contextmanager
def open_page(path="report.html", **options):
    """Yields the page at `path` once it has loaded, and asserts that it had no errors."""
    address = Path(path).resolve().as_uri()
    problems = []

    def on_request(request):
        if request.url != address:
            problems.append(f"requested {request.url}")

    with chromium(**options) as page:
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error.stack)))
        page.on("dialog", lambda dialog: problems.append(dialog.message))
        page.on("request", on_request)
        page.goto(address)
        page.wait_for_selector("#loading", state="detached")
        settle(page)
        assert problems == []
        yield page
        settle(page)
    assert problems == []


def bottleneck_of(page):
    """Returns the report's sentence about the bottleneck.

    The sentence is the element #bottleneck if the page has one, and otherwise the headline.
    """
    return page.locator("h1, #bottleneck").last.inner_text()


def settle(page):
    """Waits for two animation frames, so that all pending changes have been painted."""
    page.evaluate(
        "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
    )
