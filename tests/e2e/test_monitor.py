"""Tests `gpuprof monitor`: its output, its alerts and its Prometheus endpoint.

GPU values come from the simulated NVML (see nvml.py), and the monitored program is
tests/programs/phases.cc. Some tests run a real Prometheus on the files in monitoring/.

Simulated CUDA device n draws 100 + 50 n W at 90 - 10 n percent utilization and 60 + n C,
and uses n + 1 GiB. NVML numbers the GPUs in the reverse of CUDA's order. In machine() and
change_settings(), X_n=v sets X for CUDA device n, and FAIL_X=code makes the query X
return that nvmlReturn_t. The arguments of phases run in order: "gpu=N" launches the
kernel "touch" (2004 ns) on GPU N, "NAME=MS" sleeps in a scope, and "wait" records the
counter "answer" = 42 until the test lets it continue.

Of the NVML settings, USE is the utilization in percent, LOST=1 makes the driver lose a
GPU, and XID=n raises the GPU error code n. GPM=1 enables NVML's GPU Performance
Monitoring, which measures SM, tensor core and DRAM activity.
"""

import contextlib
import json
import os
import pty
import re
import shutil
import signal
import termios
import time
import urllib.parse
import urllib.request
from pathlib import Path

import pytest
from conftest import BIN, SOURCE, by_name, gpuprof, report, run, wait_until
from nvml import GIB, change_settings, machine, paused_phases, running, uuid_of

MONITORING = SOURCE / "monitoring"
FAST = ["--interval", "200ms"]
PATH = f"{os.environ['PATH']}:{SOURCE}/.deps/prometheus/usr/bin"
PROMETHEUS, PROMTOOL = (
    shutil.which(name, path=PATH) for name in ["prometheus", "promtool"]
)
needs_prometheus = pytest.mark.skipif(not PROMTOOL, reason="there is no promtool")


def monitor(*flags, env=None, **options):
    """Runs the monitor until it exits. It shows no programs, only the GPUs and host."""
    return gpuprof(
        "monitor", *FAST, "--no-programs", *flags, env=env or machine(), **options
    )


def start_monitor(*flags, env=None, **options):
    """Returns a context manager that runs the monitor in the background."""
    return running(
        BIN / "gpuprof", "monitor", *FAST, *flags, env=env or machine(), **options
    )


def read_until(stream, wanted):
    """Returns the lines up to and including the first for which wanted(line) is true."""
    lines = []
    for line in stream:
        lines.append(line)
        if wanted(line):
            return lines
    return pytest.fail("".join(lines))


def fetch(url):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return direct.open(url, timeout=60).read().decode()


@contextlib.contextmanager
def serving(*flags, env=None):
    """Runs the monitor with --listen on a free local port, and yields its URL."""
    with start_monitor("-q", "--listen", 0, *flags, env=env) as server:
        url = read_until(server.stderr, lambda line: "serving" in line)[-1].split()[-1]
        assert url.startswith("http://127.0.0.1:")
        yield url
        server.terminate()
        assert server.wait(timeout=60) == 0


def parse_series(text):
    """Returns {series name with labels: value} from Prometheus's text format."""
    pairs = (line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
    return {
        name: float(value) for name, value in pairs if name.startswith(("gpuprof", "DCGM"))
    }


def test_piped_output_has_one_line_per_gpu_and_sample():
    # 3 is NVML_ERROR_NOT_SUPPORTED, and the clock event reason 4 is the power cap. Each
    # line starts with a timestamp of 20 characters.
    lines = monitor("-n", 2, env=machine(FAIL_POWER_0=3, REASONS_1=4)).stdout.splitlines()
    assert [line[20:].split(":")[0] for line in lines] == ["GPU 0", "GPU 1", "host"] * 2
    assert (
        "utilization 80.0%  memory_used 2.00 GiB  power 150 W  temperature 61 C" in lines[0]
    )
    assert lines[0].endswith("throttled")
    assert "power -  " in lines[1]


def test_json_has_null_for_unavailable_values():
    stdout = monitor("-n", 1, "-f", "json", "--device", 1, env=machine(FAIL_POWER=3)).stdout
    gpu, host = map(json.loads, stdout.splitlines())
    assert (gpu["uuid"], gpu["memory_used"], gpu["power"]) == (uuid_of(0), GIB, None)
    assert host["host_memory_total"] == os.sysconf("SC_PHYS_PAGES") * os.sysconf(
        "SC_PAGE_SIZE"
    )


@pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="there is a GPU")
def test_without_a_gpu_only_the_host_is_shown_with_the_reason():
    result = gpuprof("monitor", "-n", 1, "--no-programs")
    assert re.fullmatch(r".{20}host:  cpu \d+\.\d%.*\n", result.stdout)
    assert "only the host is shown, because there is no libnvidia-ml.so.1" in result.stderr


def test_monitor_exits_and_finishes_its_trace_when_stdout_closes():
    with start_monitor("--no-programs", "-o", "node.gpuprof") as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.wait(timeout=60) == 0
    assert report("overview", "node.gpuprof")[0]["finished"]
    assert [row["mean_power_w"] for row in report("telemetry", "node.gpuprof")] == [
        150,
        100,
    ]
    assert gpuprof("stats", "node.gpuprof").stderr == ""


@pytest.mark.slow
@pytest.mark.parametrize("variable", ["RING=1M", "DELAY=1h", "STEPS=5:6"])
def test_monitors_own_trace_ignores_recording_options(variable):
    name, value = f"GPUPROF_{variable}".split("=")
    monitor("-n", 4, "-o", "node.gpuprof", env=machine() | {name: value})
    assert len(report("telemetry", "node.gpuprof")) == 2


def test_alert_command_still_inherits_recording_options():
    flags = ["--alert", "power>1", "--alert-command", 'echo "$GPUPROF_RING" >> output']
    monitor("-n", 2, "-o", "node.gpuprof", *flags, env=machine(1) | {"GPUPROF_RING": "1M"})
    wait_until(lambda: Path("output").exists() and Path("output").read_text())
    assert Path("output").read_text() == "1M\n"


def test_invalid_device_leaves_no_trace_file():
    monitor("-o", "node.gpuprof", "--device", 5, status=1)
    assert not Path("node.gpuprof").exists()


def test_pid_without_a_recording_gives_a_warning():
    stderr = gpuprof("monitor", "-n", 1, "--pid", os.getpid(), env=machine()).stderr
    assert f"no process {os.getpid()} with a recording" in stderr


def test_duration_shortens_the_last_interval():
    flags = ["--no-programs", "-f", "json", "-d", "1s", "-i", "1h"]
    rows = map(json.loads, gpuprof("monitor", *flags, env=machine()).stdout.splitlines())
    assert sum(row["kind"] == "host" for row in rows) in (1, 2)


@pytest.mark.slow
# HANG=1 makes the simulated NVML block in every query.
def test_sigterm_ends_the_monitor_while_the_driver_hangs():
    with start_monitor("--no-programs") as process:
        process.stdout.readline()
        change_settings(HANG=1)
        time.sleep(3)
        process.terminate()
        assert process.wait(timeout=60) == 1
        assert "is stuck" in process.stderr.read()


@pytest.mark.slow
def test_long_interval_still_shows_the_last_ten_seconds():
    with running(
        BIN / "phases", "gpu=0", "wait", "early=2000", "late=60000", env=machine()
    ) as program:
        assert program.stdout.readline() == "ready\n"
        flags = ["--pid", program.pid, "-f", "json", "-n", 2, "-i", "18s"]
        with running(BIN / "gpuprof", "monitor", *flags, env=machine()) as process:
            process.stdout.readline()
            print(file=program.stdin, flush=True)
            last = json.loads(process.stdout.readlines()[-1])
        assert [scope["name"] for scope in last["scopes"]] == ["late"]


@pytest.mark.slow
def test_terminal_view_has_history_and_fits_the_width():
    master, slave = pty.openpty()
    termios.tcsetwinsize(slave, (20, 90))
    env = machine(USE_1=100, LOST_0=0) | {"TERM": "xterm"}
    with (
        paused_phases("gpu=0", "\x1b[31mred=50", "wait", env=env) as program,
        start_monitor("--pid", program.pid, env=env, stdout=slave) as process,
        open(master, encoding="utf-8", newline="") as screen,
    ):
        os.close(slave)
        read_until(screen, lambda line: "100.0%" in line and "███" in line)
        change_settings(USE_1=0, LOST_0=1)
        # Wait for the drop to show in the history. Then read one whole frame, which lies
        # between two "cursor home" sequences.
        read_until(screen, lambda line: "█▁" in line)
        read_until(screen, lambda line: "\x1b[H" in line)
        frame = "".join(read_until(screen, lambda line: "\x1b[H" in line)[:-1])
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=60) == 0
    lines = frame.replace("\x1b[K", "").splitlines()
    assert max(map(len, lines)) < 90
    assert "\x1b" not in "".join(lines)
    for text in [
        "GPU 1  Simulated GPU  LOST",
        f"phases, process {program.pid}",
        "answer 42",
    ]:
        assert text in frame


def recording_rows(process):
    """Yields the monitor's JSON rows that describe a recording program.

    Such a row has the scopes, kernels and counters from that program's trace.
    """
    for line in process.stdout:
        if (row := json.loads(line))["kind"] == "recording":
            yield row


@pytest.mark.parametrize("settings", [{}, {"GPUPROF_ROTATE": "64K"}])
def test_scopes_kernels_and_counters_of_a_running_program_are_shown(settings):
    env = machine() | {"GPUPROF_FLUSH_INTERVAL": "100ms"} | settings
    with (
        paused_phases("gpu=0", "gpu=0", "load=100", "load=100", "wait", env=env) as program,
        start_monitor("-f", "json", "--pid", program.pid) as process,
    ):
        seen = (row for row in recording_rows(process) if row["counters"])
        first, later = (
            next(seen),
            next(row for row in seen if row["scopes"][0]["name"] == "wait"),
        )
    assert (first["pid"], first["program"], first["dropped"]) == (program.pid, "phases", 0)
    assert first["counters"] == [{"name": "answer", "value": 42}]
    assert first["kernels"] == [{"name": "touch", "count": 2, "total_ns": 2 * 2004}]
    scopes = by_name("scopes", "run.gpuprof")
    assert {"name": "load", "count": 2, "total_ns": scopes["load"]["total_ns"]} in first[
        "scopes"
    ]
    assert later["scopes"][0]["count"] == 0
    assert later["scopes"][0]["total_ns"] <= scopes["wait"]["total_ns"]


@pytest.mark.slow
def test_alert_fires_once_after_its_duration_and_then_clears():
    command = 'echo "$ALERT_RULE|$ALERT_GPU|$ALERT_UUID|$ALERT_VALUE"; exit 3'
    rules = ["--alert", "temperature>85 for 1s", "--alert", "power > 100 for 1h"]
    with start_monitor(
        "-q", "--no-programs", *rules, "--alert-command", command
    ) as process:
        change_settings(TEMPERATURE_0=91)
        lines = read_until(process.stderr, lambda line: "status 3" in line)
        time.sleep(0.6)
        change_settings(TEMPERATURE_0=85)
        lines += read_until(process.stderr, lambda line: "over" in line)
    assert sorted(re.sub(r"^gpuprof: .{20}", "", line) for line in lines) == [
        "alert over: temperature>85 for 1s on GPU 1, which has 85 C\n",
        "alert: temperature>85 for 1s on GPU 1, which has 91 C\n",
        f"temperature>85 for 1s|1|{uuid_of(0)}|91\n",
        "the alert's command ended with status 3\n",
    ]


def test_alert_takes_a_snapshot_of_a_ring_buffer():
    # The program records into a ring buffer in memory, which a snapshot saves as a file.
    env = machine(XID_1=79) | {"GPUPROF_RING": "1M", "GPUPROF_CONTROL": "on"}
    with paused_phases("before=1", "wait", env=env) as program:
        flags = ["--pid", program.pid, "--alert", "xid>0", "--alert-snapshot", "-f", "json"]
        result = gpuprof("monitor", "-n", 1, *flags, env=machine(XID_1=79))
    (saved,) = re.findall(r"saved (.*)", result.stderr)
    assert by_name("scopes", saved)["before"]["count"] == 1
    ring = json.loads(result.stdout.splitlines()[-1])
    assert (ring["pid"], ring["dropped"], ring["scopes"]) == (program.pid, 0, None)


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        (["--alert", "temprature>85"], 2, "is not one of utilization,"),
        (["--alert", "utilization<10"], 2, "write 10%"),
        (["--alert", "utilization<1"], 2, "write 1%"),
        (["--alert", "sm_active<10% for 5min"], 0, "may never fire"),
        (["--alert", "power>3 for ever"], 2, "such as 30s"),
        (["--alert", "power>3G"], 2, "not a unit of power"),
        (["--alert", "power"], 2, "no < or >"),
        (["--alert", "sm_active<10%"], 0, "may never fire"),
        (["--alert", "memory_used>1.5GiB"], 0, "on GPU 0, which has 2.00 GiB"),
        (["--listen", "127.0.0.1:99999"], 2, "must be a port"),
        (["--device", 5], 1, "no GPU 5"),
        (["--alert", "xid>0", "--alert-snapshot"], 2, "excludes"),
    ],
)
def test_flags_are_validated(flags, status, cause):
    assert cause in monitor("-n", 1, *flags, status=status).stderr


@pytest.mark.slow
def test_port_in_use_is_an_error():
    with serving("--no-programs") as url:
        port = urllib.parse.urlparse(url).port
        assert "port may be taken" in monitor("--listen", port, status=1).stderr


@pytest.mark.slow
def test_lost_gpu_has_no_stale_series_and_the_series_count_is_limited():
    names = [f"scope {n}=0" for n in range(300)]
    with (
        paused_phases(*names, "longest=200", "wait", env=machine()) as program,
        serving("--pid", program.pid, "--max-series", 100) as url,
    ):
        first = parse_series(fetch(url))
        change_settings(LOST_0=1)
        gpu = f'{{gpu="1",uuid="{uuid_of(0)}",model="Simulated GPU"}}'
        while (later := parse_series(fetch(url)))[f"gpuprof_gpu_lost{gpu}"] == 0:
            time.sleep(0.1)
        time.sleep(0.5)
        later = parse_series(fetch(url))
    assert first[f"gpuprof_gpu_power_watts{gpu}"] == 100
    assert f"gpuprof_gpu_power_watts{gpu}" not in later
    assert len(first) == 100
    assert set(re.findall(r'kind="(\w+)"', "".join(first))) == {
        *["scopes", "counters", "marks", "gpu_records"],
        *["exchanges", "stack_samples", "os_calls"],
    }
    assert first["gpuprof_series_left_out"] > 500
    assert any("longest" in name for name in first)


@pytest.mark.tools
@needs_prometheus
def test_prometheus_scrapes_the_metrics_and_answers_the_dashboards_queries():
    odd_name = 'a "b"\\\n\udcff'
    with (
        paused_phases(
            "gpu=0", f"{odd_name}=1", f"{odd_name}=1", "wait", env=machine()
        ) as program,
        serving("--pid", program.pid, "--dcgm-names", env=machine(GPM=1)) as url,
    ):
        target = {"targets": [urllib.parse.urlparse(url).netloc]}
        job = {"job_name": "gpuprof", "scrape_interval": "1s", "static_configs": [target]}
        settings = {"scrape_configs": [job], "rule_files": [str(MONITORING / "alerts.yml")]}
        Path("prometheus.yml").write_text(json.dumps(settings))
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        with running(PROMETHEUS, *flags, "--web.listen-address=127.0.0.1:0") as server:
            log = "".join(read_until(server.stderr, lambda line: "is ready" in line))
            address = re.search(r'"Listening on".* address=(\S+)', log)[1]

            def query(text):
                for _ in range(600):
                    parameters = urllib.parse.urlencode({"query": text})
                    if found := json.loads(
                        fetch(f"http://{address}/api/v1/query?{parameters}")
                    )["data"]["result"]:
                        return sorted(float(row["value"][1]) for row in found)
                    time.sleep(0.2)
                return pytest.fail(f"no answer to {text}")

            assert query("sum(gpuprof_gpu_power_watts)") == [250]
            assert query(f'DCGM_FI_DEV_GPU_UTIL{{UUID="{uuid_of(1)}"}}') == [80]
            assert query("DCGM_FI_DEV_FB_USED") == [1024, 2048]
            assert query('DCGM_FI_DEV_FB_USED{hostname=~".+"}') == [1024, 2048]
            assert query('DCGM_FI_DEV_FB_USED{device="nvidia1"}') == [1024]
            assert query('gpuprof_scope_runs_total{name=~"a \\"b.*"}') == [2]
            assert query('gpuprof_program_value{name="answer"}') == [42]
            # Every query of the Grafana dashboard must return data.
            for panel in json.loads((MONITORING / "grafana.json").read_text())["panels"]:
                for panel_query in panel["targets"]:
                    query(
                        panel_query["expr"]
                        .replace("$instance", ".*")
                        .replace("$__rate_interval", "1m")
                    )
            served = fetch(url)
            for name in re.findall(r"gpuprof_\w+", (MONITORING / "alerts.yml").read_text()):
                assert f"# TYPE {name} " in served


@pytest.mark.tools
@needs_prometheus
def test_promtool_accepts_the_metrics():
    with (
        paused_phases("gpu=0", "wait", env=machine()) as program,
        serving("--pid", program.pid, env=machine(GPM=1)) as url,
    ):
        Path("metrics").write_text(fetch(url))
    run("sh", "-c", '"$0" check metrics <metrics', PROMTOOL)


@pytest.mark.tools
@needs_prometheus
def test_alert_rules_pass_promtools_checks_and_unit_tests():
    run(PROMTOOL, "check", "rules", MONITORING / "alerts.yml")
    assert (
        "SUCCESS"
        in run(PROMTOOL, "test", "rules", SOURCE / "tests/e2e/alerts_test.yml").stdout
    )
