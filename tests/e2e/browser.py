"""Opens pages in Chromium, and fails on any error or request of theirs."""

import contextlib
import importlib
import shutil
import sys
from pathlib import Path

DEPS = Path(__file__).resolve().parents[2] / ".deps"
sys.path.append(str(DEPS / "playwright"))


def playwright():
    """Imported late, since only the tests with the label browser have it."""
    return importlib.import_module("playwright.sync_api")


def expect(*arguments):
    playwright().expect.set_options(timeout=60_000)
    return playwright().expect(*arguments)


@contextlib.contextmanager
def chromium(**options):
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
def opened(path="report.html", **options):
    address = Path(path).resolve().as_uri()
    problems = []

    def note_request(request):
        if request.url != address:
            problems.append(f"asked for {request.url}")

    with chromium(**options) as page:
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error.stack)))
        page.on("dialog", lambda dialog: problems.append(dialog.message))
        page.on("request", note_request)
        page.goto(address)
        page.wait_for_selector("#loading", state="detached")
        settle(page)
        assert problems == []
        yield page
        settle(page)
    assert problems == []


def settle(page):
    """Returns once what was asked for has been painted."""
    page.evaluate(
        "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
    )
