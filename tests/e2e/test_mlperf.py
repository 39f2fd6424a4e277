"""MLPerf's result logs, read as traces."""

import gzip
import json
from pathlib import Path

import pytest
from conftest import by_name, column, gpuprof, report, table, write
from recordings import FILES, TRACES, needs_recordings

MS = 10**6


def line(time_ms, key, value=None, **metadata):
    record = {"time_ms": 1_700_000_000_000 + time_ms, "key": key, "value": value}
    return ":::MLLOG " + json.dumps({**record, "metadata": metadata})


def log(epochs_ms, status="success"):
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
    return column(by_name("scopes", path), "total_ns")


@needs_recordings
def test_a_real_log():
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


def test_diff_gives_the_time_to_train_and_the_epochs():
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
    "saved",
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
def test_as_people_save_it(saved):
    Path("result.txt").write_bytes(saved("\n".join(log([100, 200]))))
    expected = {"init": 900 * MS, "epoch": 300 * MS, "time to train": 305 * MS}
    assert totals("result.txt") == expected
    assert gpuprof("stats", "result.txt").stderr == ""


def test_utf16_is_named():
    Path("result.txt").write_text("\n".join(log([100])), encoding="utf-16")
    assert "save it as UTF-8" in gpuprof("stats", "result.txt", status=1).stderr


def test_phases_that_every_rank_logs_count_once():
    twice = [text for text in log([100, 200]) for _ in range(2)]
    assert by_name("scopes", save(twice))["epoch"]["count"] == 2


def test_only_a_run_that_succeeds_has_a_time_to_train():
    assert totals(save(log([100], "aborted"))).keys() == {"init", "epoch", "run (aborted)"}
    cut = save(log([100])[:-1])
    assert "time to train" not in totals(cut)
    assert "no run_stop" in gpuprof("stats", cut).stderr


def test_a_broken_line_is_counted():
    lines = log([100])
    lines.insert(3, lines[3][:30])
    assert totals(save(lines))["time to train"] == 105 * MS
    assert "without valid times: 1 (" in gpuprof("stats", "result.txt").stderr
