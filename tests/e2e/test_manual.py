"""Tests that the manual has no broken link, and names every flag, report and option.

The manual is README.md and the pages in docs/. A report is one table of `gpuprof stats`.
"""

import re

from conftest import SOURCE, all_reports, commands, flags_of
from examples import PAGES


def anchors(page):
    """The anchors that GitHub makes from the headings of `page`."""
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def test_links_resolve_and_the_readme_lists_every_page():
    for page in [*PAGES, SOURCE / "CHANGELOG.md"]:
        for path, anchor in re.findall(
            r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()
        ):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in anchors(target), (page.name, path, anchor)
    assert all(f"(docs/{page.name})" in PAGES[0].read_text() for page in PAGES[1:])


def test_every_flag_and_report_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    words = set(re.findall(r"[-\w]+", manual))
    missing = []
    for command in commands():
        for flag in flags_of(command) - {"--help"}:
            # A flag of `gpuprof run` may be documented as its environment variable.
            variable = "GPUPROF_" + flag[2:].upper().replace("-", "_")
            if len(flag) > 2 and not {flag, variable} & words:
                missing.append(f"{command} {flag}")
    assert missing == []
    assert [name for name in all_reports().split(",") if f"`{name}`" not in manual] == []


def test_every_option_is_documented():
    header = (SOURCE / "include" / "gpuprof" / "options.hpp").read_text()
    options = re.findall(r'visit\("(\w+)"', header)
    assert "output" in options
    page = (SOURCE / "docs" / "options.md").read_text()
    assert re.findall(r"^\| `GPUPROF_(\w+)`", page, re.M) == [o.upper() for o in options]
