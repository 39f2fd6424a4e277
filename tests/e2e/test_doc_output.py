"""Tests that the command output shown in the manual is what this build prints.

A block is one such output in a page, with the command that produces it. doc_output.py
describes the blocks, and regenerates them.
"""

import re

import pytest
from conftest import all_reports
from doc_output import output_blocks
from examples import PAGES

BLOCKS = [block for page in PAGES for block in output_blocks(page)]


@pytest.mark.parametrize("block", BLOCKS, ids=lambda block: block.arguments)
def test_a_block_is_up_to_date(block):
    if not block.has_inputs():
        pytest.skip("GPUPROF_TEST_TRACES is not set, or lacks this recording")
    assert block.text == block.generate(), "run tests/e2e/doc_output.py"


def test_every_report_and_analysis_command_has_a_block():
    commands = "\n".join(block.arguments for block in BLOCKS)
    assert set(re.findall(r"--report (\S+)", commands)) == set(all_reports().split(","))
    assert {"advise", "diff", "scaling"} <= set(re.findall(r"^\w+", commands, re.M))


def test_no_block_shows_an_empty_report():
    """For an empty table `stats` prints a sentence, which unlike a row has no digits."""
    for block in BLOCKS:
        _command, _title, *rows = block.text.splitlines()
        assert any(re.search(r"\d", row) for row in rows), block.arguments


def test_no_comment_is_malformed():
    """doc_output.py would silently skip a block whose `<!-- gpuprof` line is wrong."""
    comments = sum(page.read_text().count("<!-- gpuprof") for page in PAGES)
    assert comments == len(BLOCKS)
