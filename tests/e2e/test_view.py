"""Tests `gpuprof view` in Chromium and with plain requests, and the tables of a span.

The expected values come from `gpuprof stats` and `gpuprof export` with --from and --to.
Every request goes to the server that the test has started.
"""

import contextlib
import http.client
import json
import random
import re
import signal
import subprocess
import urllib.parse
from pathlib import Path

import pytest
from browser import chromium, expect, open_page, settle
from conftest import BIN, by_name, gpuprof, report, run, simulator, wait_until
from launchers import matrix, run_case

pytestmark = pytest.mark.skipif(
    b"built without CivetWeb" in (BIN / "gpuprof").read_bytes(), reason="needs CivetWeb"
)


@contextlib.contextmanager
def serve(*arguments):
    """Yields the address that `gpuprof view` prints, and then ends it with Ctrl-C."""
    command = [BIN / "gpuprof", "view", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = urllib.parse.urlsplit(server.stdout.readline().split()[1])
            assert f"ssh -N -L {address.port}:127.0.0.1:" in server.stdout.readline()
            yield address
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 0


def get(address, path, headers=None, method="GET", **parameters):
    """Returns the status and the body. The token and version are added unless given."""
    query = {**dict(urllib.parse.parse_qsl(address.query)), "version": 1, **parameters}
    with contextlib.closing(http.client.HTTPConnection(address.netloc)) as connection:
        target = f"{path}?{urllib.parse.urlencode(query)}"
        connection.request(method, target, headers=headers or {})
        response = connection.getresponse()
        return response.status, response.read().decode()


def record_scopes(count):
    run(BIN / "many_scopes", count, env={"GPUPROF_OUTPUT": "run.gpuprof"})
    return "run.gpuprof"


def span_counts(page, title):
    """Returns the flags of the selected span, and {name: count} from one of its tables."""
    heading = page.locator("#span-tables h3")
    heading.wait_for()
    from_ns, to_ns = (heading.get_attribute(f"data-{end}-ns") for end in ("from", "to"))
    table = page.locator("#span-tables details", has=page.get_by_text(title, exact=True))
    headings = table.locator("th").all_text_contents()
    if table.get_by_role("button", name="Show all").count():
        table.get_by_role("button", name="Show all").click()
    names, counts = (
        table.locator(f"td:nth-child({headings.index(key) + 1})").all_text_contents()
        for key in ("Name", "Count")
    )
    numbers = [int(count.replace(",", "")) for count in counts]
    return ["--from", f"{from_ns}ns", "--to", f"{to_ns}ns"], dict(zip(names, numbers))


def counts(name, *arguments):
    return {key: row["count"] for key, row in by_name(name, *arguments).items()}


def drag_span(page):
    page.locator("canvas").scroll_into_view_if_needed()
    box = page.locator("canvas").bounding_box()
    page.keyboard.down("Shift")
    page.mouse.move(box["x"] + 0.5 * box["width"], box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.8 * box["width"], box["y"] + 50, steps=3)
    page.mouse.up()
    page.keyboard.up("Shift")


def test_only_requests_with_the_token_and_a_local_host_get_an_answer():
    with serve(record_scopes(100)) as address:
        assert address.hostname == "127.0.0.1"
        assert re.fullmatch("token=[0-9a-f]{32}", address.query)
        assert get(address, "/")[0] == 200
        assert get(address, "/", {"Host": "localhost:9"})[0] == 200
        for path in ("/", "/rows", "/tables", "/follow"):
            assert get(address, path, token="")[0] == 403
            assert get(address, path, token="0" * 32)[0] == 403
            assert get(address, path, {"Host": "localhost.example"})[0] == 403
        assert get(address, "/", method="POST")[0] == 405
        assert get(address, "/run.gpuprof")[0] == 404
        times = {"from": 0, "to": 9, "bucket": 0}
        assert get(address, "/rows", rows=999, **times) == (400, "there is no row 999")
        assert get(address, "/rows", rows="", **times)[0] == 400
        assert get(address, "/tables", **{"from": "x", "to": 9})[0] == 400
        assert get(address, "/tables", version=7, **times)[0] == 409
        taken = gpuprof("view", "run.gpuprof", "--port", address.port, status=1)
        assert "cannot listen" in taken.stderr


def test_any_range_has_the_events_of_the_export():
    trace = record_scopes(600_000)
    first = gpuprof("export", trace, "-f", "jsonl", "-o", "-", "--to", "1s").stdout
    first_ns = min(json.loads(line)["start_ns"] for line in first.split("\n", 50)[:50])
    span_ns = sum(row["total_ns"] for row in report("tree", trace) if row["depth"] == 0)
    source = random.Random(1)
    with serve(trace) as address:

        def rows(from_ns, to_ns, bucket_ns):
            times = {"from": from_ns, "to": to_ns, "bucket": bucket_ns}
            return json.loads(get(address, "/rows", rows="0,1", **times)[1])["rows"]

        coarse = rows(0, 2**50, span_ns // 500)
        assert sum(sum(row["count"]) for row in coarse) == 600_000
        assert sum(len(row["count"]) for row in coarse) < 20_000
        for start in (source.randrange(span_ns) for _ in range(5)):
            end = start + span_ns // 2000
            found = []
            for row in rows(start, end, 0):
                time = 0
                for delta, duration in zip(row["start"], row["duration"]):
                    time += delta
                    if start <= time < end:
                        found.append((first_ns + time, duration))
            flags = ["--from", f"{first_ns + start}ns", "--to", f"{first_ns + end}ns"]
            lines = gpuprof("export", trace, "-f", "jsonl", "-o", "-", *flags).stdout
            events = [json.loads(line) for line in lines.splitlines()]
            assert sorted(found) == sorted(
                (e["start_ns"], e["duration_ns"]) for e in events
            )


@pytest.mark.browser
def test_zooming_reaches_single_events_and_a_span_has_the_tables_of_stats():
    trace = record_scopes(600_000)
    with serve(trace) as address, chromium() as page:
        problems = []
        page.on("pageerror", lambda error: problems.append(str(error.stack)))
        page.goto(address.geturl())
        drag_span(page)
        flags, found = span_counts(page, "Scopes")
        assert found == counts("scopes", trace, *flags)
        assert sum(found.values()) > 10_000

        page.get_by_label("Timeline", exact=True).last.focus()
        page.keyboard.press("Escape")
        with page.expect_response(re.compile("/rows")):
            for _ in range(12):
                page.keyboard.press("w")
        page.wait_for_load_state("networkidle")

        def selects_one_event():
            for key in ("Escape", "ArrowDown", "ArrowDown"):
                page.keyboard.press(key)
            return "scope, " in page.inner_text(".details")

        wait_until(selects_one_event)
        assert problems == []


@pytest.mark.browser
def test_the_page_follows_a_growing_trace():
    data = Path(record_scopes(300_000)).read_bytes()
    with Path("live.gpuprof").open("wb", buffering=0) as live:
        live.write(data[: len(data) // 2])
        with serve("live.gpuprof") as address, chromium() as page:
            page.goto(address.geturl())
            assert "300,000" not in page.inner_text("#level-of-detail")
            live.write(data[len(data) // 2 :])
            expect(page.locator("#level-of-detail")).to_contain_text("300,000 events")


@pytest.mark.browser
def test_a_file_has_span_tables_and_names_the_scope_of_a_kernel():
    run(BIN / "cut_workload", env=simulator(GPUPROF_OUTPUT="run.gpuprof"))
    gpuprof("report", "run.gpuprof")
    with open_page() as page:
        drag_span(page)
        flags, found = span_counts(page, "Kernels")
        assert found == counts("kernels", "run.gpuprof", *flags)
        page.get_by_label("Search the timeline").fill("node")
        page.keyboard.press("Enter")
        assert "in captured" in page.inner_text(".details")


@pytest.mark.browser
@pytest.mark.mpi
def test_messages_are_arrows():
    run_case("openmpi", 2, "ring")
    gpuprof("report", "job")
    with open_page() as page:
        # Only the arrows are drawn with lineTo(), with three calls for each.
        page.evaluate(
            """() => {
              const {lineTo} = CanvasRenderingContext2D.prototype;
              window.lines = 0;
              CanvasRenderingContext2D.prototype.lineTo = function(...point) {
                window.lines++;
                lineTo.apply(this, point);
              };
            }"""
        )
        page.get_by_label("Depth").select_option("all")
        page.get_by_label("Arrows").uncheck()
        settle(page)
        page.evaluate("window.lines = 0")
        page.evaluate("document.getElementById('arrows').click()")
        settle(page)
        messages = sum(count for _, count in matrix().values())
        assert page.evaluate("window.lines") == 3 * messages
