"""Tests the HTML page of `gpuprof report`, by driving it in Chromium.

The expected values come from `gpuprof stats` on the same trace, or follow from the
synthetic traces of timeline.py.

training_loop() (timeline.py) has five steps, numbered from 10. Each loads data for 300 us
(step 13 for 900 us). Then, in a scope "round" of 600 us, it copies for 50 us, runs "gemm"
for 400 us and all-reduces for 100 us. So it lasts 5100 us. Timeline (timeline.py) takes
microseconds: kernel(launch, start, end) adds a 2 us launch call and its kernel.
"""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from browser import bottleneck_of, expect, open_page, settle
from conftest import BIN, SOURCE, findings, gpuprof, report, run, unsanitized
from recordings import TRACES, needs_recordings
from timeline import Timeline, training_loop

pytestmark = pytest.mark.browser

ALL_SECTIONS = [
    "summary",
    "advice",
    "time-series",
    "steps",
    "timeline",
    "matrices",
    "flame",
    "cpu-samples",
    "roofline",
    "efficiency",
    "ranks",
    "tables",
]


def sections(page):
    """Returns the ids of the page's sections, in order."""
    return page.locator("section").evaluate_all("all => all.map(section => section.id)")


def canvas_image(page):
    """Returns the timeline's pixels, as a data URL."""
    settle(page)
    return page.locator("canvas").evaluate("canvas => canvas.toDataURL()")


def visible_span_ns(page):
    """Returns the length of the time range that the timeline shows."""
    number, unit = page.inner_text("#shown").split()[:2]
    return float(number) * 1000 ** ["ns", "us", "ms", "s"].index(unit)


def cells(page, name, heading):
    """Returns the text of each cell in one column of a report's table."""
    headings = page.locator(f"#table-{name} th").all_text_contents()
    return page.locator(
        f"#table-{name} td:nth-child({headings.index(heading) + 1})"
    ).all_text_contents()


@needs_recordings
@pytest.mark.parametrize(
    ("name", "bottleneck", "missing_sections", "search_term"),
    [
        ("kineto/dlrm_8rank_v100", "Host", ["cpu-samples"], "nccl"),
        (
            "nsys/a100_cloverleaf_2024.sqlite.gz",
            "Compute",
            ["steps", "flame", "roofline", "ranks"],
            "advec",
        ),
    ],
)
def test_zoom_search_and_sort_on_a_real_trace(
    name, bottleneck, missing_sections, search_term
):
    trace = TRACES / name
    gpuprof("report", trace)
    kernels = report("kernels", trace)
    with open_page() as page:
        assert sections(page) == [
            key for key in ALL_SECTIONS if key not in missing_sections
        ]
        assert bottleneck_of(page).startswith(f"{bottleneck}-bound: ")
        rules = [text.split()[1] for text in page.locator(".advice h3").all_text_contents()]
        assert rules == list(findings(trace))

        full_span_ns, initial_image = visible_span_ns(page), canvas_image(page)
        page.get_by_role("button", name="Zoom in").click()
        assert visible_span_ns(page) == pytest.approx(full_span_ns / 2, rel=0.01)
        assert canvas_image(page) != initial_image
        page.get_by_role("button", name="Reset zoom").click()
        assert canvas_image(page) == initial_image

        page.get_by_label("Search the timeline").fill(search_term.upper())
        rows = [row for key in ("kernels", "scopes", "api") for row in report(key, trace)]
        count = sum(row["count"] for row in rows if search_term in row["name"].lower())
        assert page.inner_text("#found").startswith(f"{count:,} matches")
        assert canvas_image(page) != initial_image
        page.keyboard.press("Enter")
        assert search_term in page.inner_text(".details").lower()
        assert visible_span_ns(page) < full_span_ns

        by_count = page.locator("#table-kernels").get_by_role("button", name="Count")
        counts = sorted(row["count"] for row in kernels)
        for expected in (counts[::-1], counts):
            by_count.click()
            assert cells(page, "kernels", "Count")[:15] == [f"{n:,}" for n in expected[:15]]


def test_summary_names_each_kind_of_bottleneck():
    def headline(name, start, end):
        """Returns the bottleneck sentence for two 10 us kernels with `name` between them.

        `name` is a copy, an MPI call, a kernel, or "" for nothing. The trace lasts 100 us.
        """
        t = Timeline()
        t.kernel(0, 0, 10)
        t.kernel(3, 90, 100)
        if name.startswith("Memcpy"):
            t.copy(name, start, end)
        elif name.startswith("MPI"):
            t.scope(name, start, end)
            t.events = [event for event in t.events if event["ts"] not in (3, 90)]
            t.kernel(88, 90, 100)
        elif name:
            t.kernel(6, start, end, name)
        gpuprof("report", t.save())
        with open_page() as page:
            return bottleneck_of(page)

    assert (
        headline("", 0, 0)
        == "Host-bound: the GPU was idle for 80.0% of the time, and computed for 20.0%."
    )
    assert headline("gemm", 10, 80).startswith("Compute-bound: the GPU computed for 90.0%")
    assert headline("ncclKernel", 10, 80).startswith(
        "Communication-bound: the GPU only communicated for 70.0%"
    )
    assert headline("MPI_Wait", 10, 80).startswith(
        "Communication-bound: the GPU only communicated for 70.0%"
    )
    assert headline("Memcpy HtoD (Pinned -> Device)", 10, 80).startswith(
        "Copy-bound: the GPU only copied for 70.0%"
    )


def test_headline_is_the_first_sentence_of_the_top_finding():
    run(BIN / "built_solver", "uneven", 2, 1000, 100_000_000, 300_000_000)
    for trace, below in [
        ("uneven", "Imbalanced: the ranks worked outside MPI for 66.7% of the time"),
        (SOURCE / "tests/e2e/doc_traces/hang.gpuprof", " ranks were in MPI for "),
    ]:
        gpuprof("report", trace)
        message = next(iter(findings(trace).values()))["message"]
        with open_page() as page:
            assert page.inner_text("h1") == message.split(". ")[0].rstrip(".") + "."
            assert below in page.inner_text("#bottleneck")
    run(BIN / "built_solver", "even", 2, 1000, 100_000_000, 100_000_000)
    gpuprof("report", "even")
    with open_page() as page:
        assert page.inner_text("h1").startswith("Compute-bound: ")


def test_headline_notes_when_it_covers_a_small_part_of_the_recording():
    t = Timeline()
    t.scope("prepare", 0, 5000)
    t.kernel(4000, 4100, 4200)
    gpuprof("report", t.save())
    with open_page() as page:
        assert page.inner_text("h1").endswith(
            "100.0% of the time. This covers only 100 us of a recording of 5.00 ms."
        )


def test_mouse_pans_zooms_and_shows_details():
    gpuprof("report", training_loop().save())
    with open_page() as page:
        page.locator("canvas").scroll_into_view_if_needed()
        box = page.locator("canvas").bounding_box()
        # Point at the first "gemm", 560 us into the trace. The ruler is 24 px high, a row
        # is 18 px high, and the labels are 210 px wide. Stream 7 is below the ruler, the
        # process row, two rows of scopes and one of calls.
        y = box["y"] + 24 + 4.5 * 18
        x = box["x"] + 210 + (box["width"] - 210) * 560 / 5100
        page.mouse.move(x, y)
        assert page.inner_text("#tip").splitlines()[:4] == [
            "gemm",
            "kernel, 400 us at 360.000 us",
            "in round",
            "launched by cudaLaunchKernel, 56.0 us apart",
        ]
        page.keyboard.down("Control")
        page.mouse.wheel(0, -100)
        page.keyboard.up("Control")
        expect(page.locator("#shown")).to_contain_text("3.36 ms from")
        before = page.inner_text("#shown")
        page.mouse.down()
        page.mouse.move(x - 50, y, steps=3)
        page.mouse.up()
        assert page.inner_text("#shown") != before
        assert page.inner_text("#shown").startswith("3.36 ms from")
        page.mouse.click(x - 50, y)
        page.get_by_role("button", name="Go to its launch").click()
        assert page.inner_text(".details").splitlines()[:2] == [
            "cudaLaunchKernel",
            "call, 2.00 us at 304.000 us",
        ]


def test_all_views_work_with_the_keyboard():
    gpuprof("report", training_loop().save())
    with open_page() as page:

        def tab_to(selector):
            for _ in range(80):
                page.keyboard.press("Tab")
                if page.evaluate("s => document.activeElement.matches(s)", selector):
                    return
            pytest.fail(f"Tab does not reach {selector}")

        tab_to(".viewport")
        for key in [
            "ArrowDown",
            "ArrowLeft",
            "ArrowLeft",
            "ArrowLeft",
            "ArrowRight",
            "Enter",
        ]:
            page.keyboard.press(key)
        assert page.inner_text(".details").startswith("ProfilerStep#11")
        page.keyboard.press("w")
        assert visible_span_ns(page) == 900_000
        tab_to(".heat-map")
        page.keyboard.press("ArrowRight")
        assert page.inner_text("#cell") == "host to gpu0: 5.00 MiB in 5 transfers"
        tab_to(".flame button")
        page.keyboard.press("ArrowRight")
        page.keyboard.press("Enter")
        assert page.locator(".flame button").all_text_contents() == [
            "All scopes",
            "ProfilerStep",
            "round",
            "load_batch",
        ]
        tab_to("#table-scopes th.text:last-child button")
        page.keyboard.press("Enter")
        assert cells(page, "scopes", "Name")[:2] == ["load_batch", "ProfilerStep#10"]


def test_flame_graph_weights_by_cpu_or_gpu_and_time_series_are_charted():
    loop = training_loop(loading=[300])
    loop.allocate(100, 4096, 1 << 20, 3 << 20)
    for time, value in [(10, 4), (500, 2.5)]:
        loop.events.append(
            {"ph": "C", "name": "loss", "ts": time, "args": {"value": value}}
        )
    gpuprof("report", loop.save())
    with open_page() as page:

        def width(name):
            return page.locator(f".flame [aria-label={name}]").evaluate(
                "box => parseFloat(box.style.width)"
            )

        assert width("round") == pytest.approx(200 / 3, abs=0.01)
        page.get_by_label("Width").select_option(index=1)
        assert width("round") == 100
        assert page.locator(".flame [aria-label=load_batch]").count() == 0
        assert [
            text.splitlines()
            for text in page.locator(".strip:not(.ruler)").all_inner_texts()
        ] == [
            ["GPU 0", "about 99% busy"],
            ["GPU 0 memory (pytorch)", "up to 3.00 MiB"],
            ["loss", "2.5 to 4"],
        ]


def test_matrix_of_512_ranks_is_drawn_and_saved_as_svg():
    # The ranks form a periodic cube of side 8. In each of 10 steps, a rank sends 4096,
    # 2048 and 1024 bytes to both of its neighbours along x, y and z.
    run(BIN / "built_cube", 8, "job")
    gpuprof("report", "job")
    with open_page() as page:
        assert "Showing 64 of the 512 processes" in page.inner_text("#level-of-detail")
        assert (
            "70.0 MiB in 30,720 transfers, over 3,072 of 262,144 pairs"
            in page.inner_text("#matrices")
        )

        def saved_cells():
            """Downloads the SVG, and returns {fill color: set of (row, column)}."""
            with page.expect_download() as download:
                page.get_by_role("button", name="Save as SVG").click()
            paths = ElementTree.parse(download.value.path()).findall(".//{*}path")
            return {
                path.get("fill"): {
                    (int(row), column)
                    for left, row, right in re.findall(r"M(\d+) (\d+)H(\d+)", path.get("d"))
                    for column in range(int(left), int(right))
                }
                for path in paths
            }

        linear = saved_cells()
        peers_of_0 = sorted(
            sorted(destination for source, destination in pairs if source == 0)
            for pairs in linear.values()
        )
        assert peers_of_0 == [[1, 7], [8, 56], [64, 448]]
        assert [len(pairs) for pairs in linear.values()] == [1024] * 3
        page.get_by_label("Scale").select_option("log")
        assert set(saved_cells()) != set(linear)
        page.get_by_label("Measure").select_option("transfers")
        assert [len(pairs) for pairs in saved_cells().values()] == [3072]


def test_html_in_names_is_escaped():
    markup = "</script><img src=x onerror=alert(1)><!-- /* DATA */"
    for rank in range(2):
        t = training_loop()
        t.rank = rank
        t.scope(markup, 0, 250)
        t.kernel(1, 5, 200, markup)
        t.events.append(
            {"ph": "M", "name": "thread_name", "pid": 9, "tid": 1, "args": {"name": markup}}
        )
        t.events.append({"ph": "C", "name": markup, "ts": 1, "args": {"value": 1}})
        t.save(f"<b>job/{rank}.json")
    gpuprof("report", "<b>job")
    with open_page() as page:
        page.get_by_label("Search the timeline").fill("<img")
        page.keyboard.press("Enter")
        page.locator(".flame button").nth(1).hover()
        page.locator("#steps select").first.select_option(label=markup)
        assert markup in page.locator("#steps h3").last.text_content()
        for part in [".details", "#time-series", "#table-kernels", "#table-scopes"]:
            assert markup in page.text_content(part)
        assert page.title() == "<b>job - gpuprof"
        assert page.locator("img, b").count() == 0


def test_empty_sections_are_omitted_and_data_loss_is_shown():
    run(BIN / "many_scopes", 100, env={"GPUPROF_OUTPUT": "run.gpuprof"})
    gpuprof("report", "run.gpuprof")
    with open_page() as page:
        assert sections(page) == ["summary", "timeline", "flame", "tables"]
        assert page.inner_text("#level-of-detail") == "All 100 events."
    gpuprof("report", "run.gpuprof", "--from", "1h")
    with open_page() as page:
        assert sections(page) == ["summary", "tables"]
    text = Path(training_loop().save()).read_text()
    Path("trace.json").write_text(text[: len(text) // 2])
    gpuprof("report", "trace.json")
    with open_page() as page:
        assert "unfinished" in page.inner_text(".alert")


def test_light_and_dark_themes_have_enough_contrast():
    def luminance(color):
        """Returns WCAG's relative luminance, plus the 0.05 of its contrast ratio."""
        parts = [int(part) / 255 for part in re.findall(r"\d+", color)[:3]]
        linear = [((part + 0.055) / 1.055) ** 2.4 for part in parts]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05

    gpuprof("report", training_loop().save())
    with open_page() as page:
        pictures = set()
        for scheme in ["light", "dark"]:
            page.emulate_media(color_scheme=scheme)
            settle(page)
            pictures.add(canvas_image(page))
            background = luminance(
                page.locator("#summary").evaluate(
                    "e => getComputedStyle(e).backgroundColor"
                )
            )
            assert (background > 0.5) == (scheme == "light")
            for part in ["h1", ".note", "nav a"]:
                foreground = luminance(
                    page.locator(part).first.evaluate("e => getComputedStyle(e).color")
                )
                # 4.5 is the minimum contrast for text in WCAG level AA.
                assert max(background / foreground, foreground / background) >= 4.5
        assert len(pictures) == 2


@unsanitized
@pytest.mark.parametrize(
    "arguments", [[10_000_000], [500_000, 100_000]], ids=["events", "names"]
)
# The arguments of many_scopes are the number of scopes, and of distinct long names.
def test_long_trace_gives_a_small_page_with_a_note_on_reduced_detail(arguments):
    run(BIN / "many_scopes", *arguments, env={"GPUPROF_OUTPUT": "run.gpuprof"})
    gpuprof("report", "run.gpuprof")
    assert Path("report.html").stat().st_size < 10_000_000
    with open_page() as page:
        assert page.inner_text("#level-of-detail").startswith(
            f"Reduced in detail: {arguments[0]:,} events"
        )


def test_step_counter_is_not_charted():
    loop = training_loop(loading=[300])
    # A program sets its step number through the counter "next step" (docs/api.md).
    for name in ("loss", "next step"):
        loop.events.append({"ph": "C", "name": name, "ts": 10, "args": {"value": 4}})
    gpuprof("report", loop.save())
    with open_page() as page:
        assert "loss" in page.inner_text("body")
        assert "next step" not in page.inner_text("body")
