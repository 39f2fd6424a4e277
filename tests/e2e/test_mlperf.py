"""Tests reading MLPerf result logs (":::MLLOG" lines) as traces.

The expected values follow from the logs that log() builds. For the real log they come
from the recordings' expected.json and from the log's own timestamps.

The recordings are traces from real GPUs, kept outside the repository (see recordings.py).
"""

import gzip
import json
from pathlib import Path

import pytest
from conftest import by_name, column, gpuprof, report, table, write
from recordings import FILES, TRACES, needs_recordings

MS = 10**6


def line(time_ms, key, value=None, **metadata):
    """Returns one log line, `time_ms` after the start of the log."""
    record = {"time_ms": 1_700_000_000_000 + time_ms, "key": key, "value": value}
    return ":::MLLOG " + json.dumps({**record, "metadata": metadata})


def log(epochs_ms, status="success"):
    """Returns the lines of a run with 900 ms of initialization and the given epochs.

    `epochs_ms` has the duration of each epoch. The run stops 5 ms after the last one, and
    gpuprof names the time from run_start to run_stop "time to train".
    """
    lines = [line(0, "init_start"), line(900, "init_stop"), line(1000, "run_start")]
    now = 1000
    for number, length in enumerate(epochs_ms, 1):
        lines.append(line(now, "epoch_start", epoch_num=number))
        now += length
        lines.append(line(now, "eval_accuracy", number / 10))
        lines.append(line(now, "epoch_stop", epoch_num=number))
    return [*lines, line(now + 5, "run_stop", status=status)]


def save(lines, name="result.txt"):
    return write("\n".join(lines) + "\n", name)


def totals(path):
    """Returns {phase: total time in ns}. gpuprof reads each phase as a scope."""
    return column(by_name("scopes", path), "total_ns")


@needs_recordings
def test_real_log_matches_the_reference_values():
    path = TRACES / "mllog/cosmoflow_a100.txt"
    known = FILES["mllog/cosmoflow_a100.txt"]["computed"]
    keys = known["records_by_key"]
    scopes = by_name("scopes", path)
    assert scopes["time to train"]["total_ns"] == known["run_start_to_run_stop_ms"] * MS
    for name in ["epoch", "eval", "init", "staging"]:
        assert scopes[name]["count"] == keys[f"{name}_start"]
    assert by_name("counters", path)["eval_error"]["count"] == keys["eval_error"]
    assert report("overview", path)[0]["program"] == known["benchmark"]

    records = [json.loads(text[9:]) for text in path.read_text().splitlines()]
    starts, stops = (
        [record["time_ms"] for record in records if record["key"] == key]
        for key in ["epoch_start", "epoch_stop"]
    )
    assert table(report("steps", path), "step", "duration_ns") == [
        (number, (stop - start) * MS)
        for number, (start, stop) in enumerate(zip(starts, stops), 1)
    ]
    assert gpuprof("stats", path).stderr == ""


def test_diff_compares_time_to_train_and_epochs():
    before, after = save(log([99, 101] * 5), "a.txt"), save(log([119, 121] * 5), "b.txt")
    rows = json.loads(gpuprof("diff", "-f", "json", before, after).stdout)["diff"]
    assert sorted(table(rows, "name", "before_ns", "after_ns")) == [
        ("(recorded time)", 2005 * MS, 2205 * MS),
        ("(steps)", 1000 * MS, 1200 * MS),
        ("epoch", 1000 * MS, 1200 * MS),
        ("init", 900 * MS, 900 * MS),
        ("time to train", 1005 * MS, 1205 * MS),
    ]


@pytest.mark.parametrize(
    "transform",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("\n", "").encode(),
        lambda text: text.replace(":::", "loss 0.5\n  0: :::").encode(),
        lambda text: ("Loading the data\n" * 20_000 + text).encode(),
    ],
    ids=["crlf", "bom", "gzip", "joined", "srun", "long preamble"],
)
def test_log_is_read_in_each_saved_variant(transform):
    Path("result.txt").write_bytes(transform("\n".join(log([100, 200]))))
    expected = {"init": 900 * MS, "epoch": 300 * MS, "time to train": 305 * MS}
    assert totals("result.txt") == expected
    assert gpuprof("stats", "result.txt").stderr == ""


def test_utf16_log_is_rejected_with_a_remedy():
    Path("result.txt").write_text("\n".join(log([100])), encoding="utf-16")
    assert "save it as UTF-8" in gpuprof("stats", "result.txt", status=1).stderr


def test_phases_logged_by_every_rank_count_once():
    twice = [text for text in log([100, 200]) for _ in range(2)]
    assert by_name("scopes", save(twice))["epoch"]["count"] == 2


def test_only_a_successful_run_has_a_time_to_train():
    assert totals(save(log([100], "aborted"))).keys() == {"init", "epoch", "run (aborted)"}
    truncated = save(log([100])[:-1])
    assert "time to train" not in totals(truncated)
    assert "no run_stop" in gpuprof("stats", truncated).stderr


def test_malformed_line_is_skipped_and_counted():
    lines = log([100])
    lines.insert(3, lines[3][:30])
    assert totals(save(lines))["time to train"] == 105 * MS
    assert "without valid times: 1 (" in gpuprof("stats", "result.txt").stderr
