"""Extracts what a release must keep stable, in the form that tests/released stores.

record_release.py writes these results, and test_released.py compares with them.
"""

import json

from conftest import BUILD, SOURCE, all_reports, commands, flags_of, gpuprof, run

RELEASES = SOURCE / "tests/released"


def all_tables(trace):
    """Returns {table name: rows} for the non-empty tables of `stats` and `advise`."""
    tables = {}
    for command in [["stats", "--report", all_reports()], ["advise"]]:
        result = gpuprof(*command, "--format", "json", trace.name, cwd=trace.parent)
        tables |= json.loads(result.stdout)
    return {name: rows for name, rows in tables.items() if rows}


def columns(trace):
    """Yields a line for each column of each command's tables, including empty tables."""
    for command in [
        ["stats", "--report", all_reports(), trace],
        ["advise", trace],
        ["diff", trace, trace],
        ["scaling", "--sizes", "1,2", trace, trace],
        ["doctor", "--health", "--kernel-log", "/dev/null"],
    ]:
        tables = json.loads(gpuprof(*command, "--format", "columns").stdout)
        for name, table in tables.items():
            yield from (
                f"column {command[0]} {name} {c['name']} {c['type']}" for c in table
            )


def interface(trace):
    """Returns the public interface as a set of lines: flags, columns and symbols.

    `trace` may be any trace. The commands need one to list their columns.
    """
    found = {
        f"flag {command} {flag}" for command in commands() for flag in flags_of(command)
    }
    library = BUILD / "lib/libgpuprof.so"
    symbols = run("nm", "-D", "--defined-only", "--format=just-symbols", library).stdout
    return {*found, *columns(trace), *(f"symbol {name}" for name in symbols.split())}
