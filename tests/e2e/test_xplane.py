"""Tests reading the profiles of JAX and TensorFlow: XPlane protobuf and JSON.

The tests encode the events in PLANES in both formats, so the expected values follow from
PLANES.

A plane is a host or a device, and a line is one of its threads or streams. The line "XLA
Ops" repeats the stream's kernel, which must count only once.
"""

import gzip
import json
from pathlib import Path

from conftest import gpuprof, report, table, write

KERNEL = "regs:255 static_shared:0 dynamic_shared:0 grid:999,1,1 block:256,1,1"
COPY = "kind_src:pinned kind_dst:device size:4096 dest:2 async:1"
STATS = ["correlation_id", "kernel_details", "memcpy_details", "step_num", "core_count",
         "compute_cap_major"]  # fmt: skip
# {plane: {line: [(event name, start in ns, duration in ns, stats), ...]}}
PLANES = {
    "/host:CPU": {
        "python": [
            ("train", 0, 9000, {"step_num": 4}),
            ("fusion", 100, 50, {"correlation_id": 8}),
        ]
    },
    "/device:GPU:2": {
        "Stream #13(Compute)": [
            ("fusion", 1000, 2000, {"correlation_id": 8, "kernel_details": KERNEL}),
            ("MemcpyH2D", 5000, 1000, {"memcpy_details": COPY}),
        ],
        "XLA Ops": [("fusion", 1000, 2000, {"kernel_details": KERNEL})],
    },
}


def varint(number):
    return (
        bytes([number])
        if number < 128
        else bytes([number & 127 | 128]) + varint(number >> 7)
    )


def message(*fields):
    """Encodes a protobuf message from (field number, value) pairs."""
    out = b""
    for number, value in fields:
        if isinstance(value, int):
            out += varint(number << 3) + varint(value)
        else:
            raw = value.encode() if isinstance(value, str) else value
            out += varint(number << 3 | 2) + varint(len(raw)) + raw
    return out


def stat(name, value):
    """Encodes an XStat, whose fields are metadata_id (1), int64 (4) and string (5)."""
    return message((1, STATS.index(name)), (4 if isinstance(value, int) else 5, value))


def plane(name, lines):
    """Encodes an XPlane, with its lines and its event and stat metadata.

    XPlane has name (2), lines (3), event_metadata (4), stat_metadata (5) and stats (6).
    XLine has id (1), name (2), timestamp_ns (3) and events (4). XEvent has metadata_id
    (1), offset_ps (2), duration_ps (3) and stats (4).
    """
    names = sorted({event[0] for events in lines.values() for event in events})
    fields = [(2, name), (6, stat("core_count", 108)), (6, stat("compute_cap_major", 8))]
    for line, events in lines.items():
        encoded = [
            message(
                (1, names.index(event)),
                (2, start * 1000),
                (3, ns * 1000),
                *[(4, stat(*item)) for item in stats.items()],
            )
            for event, start, ns, stats in events
        ]
        fields.append((3, message((1, 5), (2, line), (3, 70), *[(4, e) for e in encoded])))
    for number, texts in ((4, names), (5, STATS)):
        fields += [
            (number, message((1, i), (2, message((2, t))))) for i, t in enumerate(texts)
        ]
    return message(*fields)


def space():
    """Encodes PLANES as an XSpace, the top-level message of an .xplane.pb file."""
    return message(*[(1, plane(*item)) for item in PLANES.items()], (4, "node7"))


def jax_json():
    """Returns PLANES as the Chrome-format JSON that JAX writes."""
    events = []
    for pid, (name, lines) in enumerate(PLANES.items()):
        events.append(
            {"ph": "M", "pid": pid, "name": "process_name", "args": {"name": name}}
        )
        for tid, (line, listed) in enumerate(lines.items()):
            track = {"pid": pid, "tid": tid}
            events.append(
                {"ph": "M", "name": "thread_name", "args": {"name": line}, **track}
            )
            for event, start, ns, stats in listed:
                args = {key: str(value) for key, value in stats.items()}
                times = {"ts": start / 1000, "dur": ns / 1000}
                events.append({"ph": "X", "name": event, "args": args, **times, **track})
    return json.dumps({"traceEvents": events})


def check_reports(trace):
    assert table(report("kernels", trace), "name", "count", "total_ns") == [
        ("fusion", 1, 2000)
    ]
    assert table(report("matrix", trace), "src", "dst", "bytes") == [("host", "gpu2", 4096)]
    assert table(report("scopes", trace), "name", "gpu_ns") == [("train", 2000)]
    assert table(report("steps", trace), "step", "idle_ns") == [(4, 6000)]
    assert table(report("idle", trace), "device", "stream", "idle_ns") == [(2, 13, 2000)]


def test_only_stream_lines_count_as_gpu_work():
    trace = write(space(), "run.pb")
    check_reports(trace)
    assert table(report("kernels", trace), "occupancy", "occupancy_limiter") == [
        (0.125, "registers")
    ]
    assert report("overview", trace)[0]["host"] == "node7"


def test_jax_json_gives_the_same_reports():
    check_reports(write(jax_json()))


def test_log_folder_with_both_formats_counts_once():
    folder = Path("logs/plugins/profile/today")
    folder.mkdir(parents=True)
    write(space(), folder / "node7.xplane.pb")
    write(gzip.compress(jax_json().encode()), folder / "node7.trace.json.gz")
    check_reports("logs")


def test_truncated_file_gives_its_complete_planes():
    result = gpuprof("stats", write(space()[:-40], "run.pb"))
    assert "train" in result.stdout
    assert "cut short" in result.stderr
    assert "cut short" in gpuprof("stats", write(space()[:40], "run.pb"), status=1).stderr
