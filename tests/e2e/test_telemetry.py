"""Tests the NVML telemetry in a recording: utilization, power, energy and links.

The expected values are those of the simulated NVML (see nvml.py). The recorded program is
tests/programs/phases.cc, whose header explains arguments such as "gpu=0" and "work=300".

Simulated CUDA device n draws 100 + 50 n W at 90 - 10 n percent utilization and 60 + n C,
and uses n + 1 GiB. NVML numbers the GPUs in the reverse of CUDA's order. In machine() and
change_settings(), X_n=v sets X for CUDA device n, and FAIL_X=code makes the query X
return that nvmlReturn_t. The code 3 means "not supported", 4 "no permission", 9 "driver
not loaded" and 999 "unknown error". The other constants, such as clocks and link rates,
are in tests/sim/nvml_api.cc. REASONS is NVML's bit mask of clock event reasons: 0x1 idle,
0x2 application clocks, 0x4 power cap, 0x8 hardware slowdown, 0x40 thermal slowdown and
0x80 power brake.

Among the other settings, USE is the utilization in percent, CLOCK the SM clock in MHz,
and LINKS_DOWN a bit mask of NVLinks. LOST=1 makes the driver lose a GPU, HANG=1 blocks
every query, and XID=n raises the GPU error code n. paused_phases() (nvml.py) holds the
program at its argument "wait" until the `with` block ends.
"""

import json
import time

import pytest
from conftest import (
    BIN,
    by_name,
    findings,
    gpuprof,
    profile,
    report,
    run,
    table,
    wait_until,
)
from nvml import GIB, change_settings, machine, paused_phases, uuid_of


def phases(*words, env):
    """Runs tests/programs/phases.cc with the arguments `words`, until it exits."""
    return run(BIN / "phases", *words, env=env)


def by_uuid(name, *arguments):
    """Returns a report as {GPU UUID: row}, by default for run.gpuprof."""
    return {row["uuid"]: row for row in report(name, *(arguments or ["run.gpuprof"]))}


def metrics(number):
    """Returns {metric: row} for the GPU with this CUDA device number."""
    rows = report("telemetry-metrics", "run.gpuprof")
    return {row["metric"]: row for row in rows if row["uuid"] == uuid_of(number)}


def run_until_sampled(*words, env, metric="power", gpus=(0,)):
    """Runs phases, and keeps it alive until each of `gpus` has a sample of `metric`.

    This makes a test independent of the machine's load.
    """
    with paused_phases(*words, "wait", env=env):
        wait_until(lambda: all(metric in metrics(number) for number in gpus))


def events(kind, trace="run.gpuprof"):
    """Returns the trace's events of one kind, from its JSON Lines export."""
    lines = gpuprof("export", trace, "--format", "jsonl", "--kind", kind, "-o", "-").stdout
    return [json.loads(line) for line in lines.splitlines()]


def test_only_gpus_with_work_are_kept_and_are_matched_by_uuid():
    run_until_sampled(
        "gpu=0", "gpu=3", "work=300", env=machine(4), metric="encoder", gpus=[0, 3]
    )
    rows = by_uuid("telemetry")
    keys = "gpu mean_utilization mean_power_w max_temperature_c"
    keys += " max_memory_used_bytes xids lost"
    assert {uuid: table([row], *keys.split())[0] for uuid, row in rows.items()} == {
        uuid_of(0): (3, 0.9, 100, 60, GIB, 0, False),
        uuid_of(3): (0, 0.6, 250, 63, 4 * GIB, 0, False),
    }
    assert by_uuid("telemetry", "run.gpuprof", "--device", 3).keys() == {uuid_of(3)}
    slow = {"memory_clock": 2600, "power_limit": 700, "encoder": 0.15}
    assert {name: metrics(0)[name]["mean"] for name in slow} == slow
    assert metrics(0)["throttled"]["max"] == 0
    assert report("telemetry-host", "run.gpuprof")[0]["max_host_memory_used_bytes"] > 0
    summary = gpuprof("stats", "run.gpuprof")
    assert "\nGPU telemetry\n" in summary.stdout
    assert summary.stderr == ""


def test_error_counts_are_totals_since_the_driver_was_loaded():
    env = machine(REPLAYS=11, CORRECTED=5, UNCORRECTED=2)
    run_until_sampled("gpu=0", env=env, metric="pcie_replays")
    wanted = {"pcie_replays": 11, "ecc_corrected": 5, "ecc_uncorrected": 2}
    assert {name: metrics(0)[name]["max"] for name in wanted} == wanted


def test_mig_instance_is_sampled_as_its_parent_gpu():
    # The simulator gives the parent of instance n the UUID of the number n + 8.
    run_until_sampled("gpu=1", "work=300", env=machine(MIG_1=1), gpus=[9])
    assert table(
        report("telemetry", "run.gpuprof"), "uuid", "mean_power_w", "mean_utilization"
    ) == [(uuid_of(9), 150, None)]


# OLD_DRIVER simulates an older NVML. With USED_HAS_RESERVED, the used memory that NVML
# reports includes the driver's reserved memory.
@pytest.mark.parametrize("settings", [{"OLD_DRIVER": 1}, {"USED_HAS_RESERVED": 1}])
def test_different_driver_versions_give_the_same_values(settings):
    run_until_sampled(
        "gpu=0", "work=300", env=machine(REASONS=0x4, **settings), metric="memory_used"
    )
    wanted = {"temperature": 60, "throttled_by_power": 1, "memory_used": GIB}
    assert {name: metrics(0)[name]["mean"] for name in wanted} == wanted


@pytest.mark.slow
# An Xid is a GPU error code, which NVML delivers as an event. Here registering for
# events, or waiting for them, fails on CUDA device 1.
@pytest.mark.parametrize("query", ["EVENTS", "WAIT"])
def test_xid_count_is_null_if_event_monitoring_fails(query):
    env = machine(**{f"FAIL_{query}_1": 999}, XID_0=31)
    phases("gpu=0", "gpu=1", "work=1200", env=env)
    rows = by_uuid("telemetry")
    assert (rows[uuid_of(0)]["xids"], rows[uuid_of(1)]["xids"]) == (1, None)


@pytest.mark.timed
def test_unsupported_fields_do_not_hide_other_fields_of_the_same_query():
    # NVML's fields 197 and 198 are the PCIe byte counters. Only NVLink 0 is up, at 1
    # GB/s.
    env = machine(LINKS_DOWN=0b1110, FAIL_FIELD197=3, FAIL_FIELD198=3)
    run_until_sampled("gpu=0", "work=1200", env=env, metric="nvlink_sent")
    assert metrics(0)["nvlink_sent"]["mean"] == pytest.approx(1e9, rel=0.15)


@pytest.mark.slow
def test_gpu_whose_first_work_is_late_is_sampled_from_then_on():
    with paused_phases("idle=5500", "gpu=1", "wait", env=machine()):
        wait_until(lambda: report("telemetry", "run.gpuprof"))
    assert by_uuid("telemetry").keys() == {uuid_of(1)}
    assert min(event["start_ns"] for event in events("counter")) > 5e9


def test_program_under_gpuprof_run_is_sampled_once_it_uses_cuda():
    env = machine() | {"GPUPROF_OUTPUT": "run.gpuprof"}
    profile("--telemetry-interval", "20ms", BIN / "phases", "gpu=1", "work=500", env=env)
    assert by_uuid("telemetry")[uuid_of(1)]["mean_power_w"] == 150


@pytest.mark.parametrize(
    ("words", "settings"),
    [(["work=200"], {}), (["gpu=0", "work=200"], {"GPUPROF_TELEMETRY": "off"})],
)
def test_no_telemetry_is_kept_without_gpu_work_or_when_disabled(words, settings):
    phases(*words, env=machine() | settings)
    assert report("telemetry-metrics", "run.gpuprof") == []


def test_without_nvml_the_host_is_still_sampled_and_a_warning_says_why():
    env = machine(FAIL_INIT=9) | {"GPUPROF_TELEMETRY": "all"}
    phases("work=300", env=env)
    assert report("telemetry", "run.gpuprof") == []
    assert 0 <= report("telemetry-host", "run.gpuprof")[0]["mean_cpu"] <= 1
    assert "driver is not loaded" in gpuprof("stats", "run.gpuprof").stderr


def test_unsupported_metrics_are_null_and_not_queried_again():
    unsupported = [
        "POWER",
        "ENERGY",
        "USE",
        "ECC",
        "EVENTS",
        "FIELD197",
        "FIELD198",
        "THROUGHPUT",
    ]
    env = machine(**{f"FAIL_{name}_1": 3 for name in unsupported}, FAIL_TEMPERATURE_1=4)
    phases("gpu=0", "gpu=1", "work=1500", env=env)
    rows = by_uuid("telemetry")
    keys = "mean_power_w mean_utilization max_temperature_c max_ecc_uncorrected xids"
    for key in keys.split():
        assert rows[uuid_of(1)][key] is None
        assert rows[uuid_of(0)][key] is not None
    assert rows[uuid_of(1)]["mean_sm_clock_mhz"] == 2000
    assert rows[uuid_of(0)]["mean_sm_active"] is None
    assert by_uuid("energy")[uuid_of(1)]["energy_j"] is None
    assert not {"pcie_sent", "decoder"} & metrics(1).keys()
    assert "on 1 of 2" in gpuprof("stats", "run.gpuprof").stdout


@pytest.mark.timed
@pytest.mark.parametrize(
    ("method", "settings"), [("counter", {}), ("power", {"FAIL_ENERGY": 3})]
)
def test_energy_is_the_integral_of_power(method, settings):
    # CUDA device 1 draws 150 W at `epoch`, and `ramp` watts more with each second.
    epoch, ramp = round(time.time()), 10
    env = machine(EPOCH=epoch, RAMP=ramp, **settings) | {
        "GPUPROF_TELEMETRY_INTERVAL": "50ms"
    }
    steps = ["step", "long=1000", "step", "nested=1000", "step", "short=1", "step"]
    phases("gpu=1", "settle=500", *steps, env=env)
    start_seconds = report("overview", "run.gpuprof")[0]["start_unix_ns"] / 1e9 - epoch

    def integral(start_ns, duration_ns):
        middle = start_seconds + (start_ns + duration_ns / 2) / 1e9
        return pytest.approx((150 + ramp * middle) * duration_ns / 1e9, rel=0.03)

    (total,) = report("energy", "run.gpuprof")
    first_ns = min(e["start_ns"] for e in events("counter") if "power" in e["name"])
    assert total["method"] == method
    assert total["energy_j"] == integral(first_ns, total["measured_ns"])

    scopes = {}
    for event in events("scope"):
        scopes[event["name"]] = max(
            scopes.get(event["name"], (0, 0)), (event["duration_ns"], event["start_ns"])
        )
    measured = by_name("energy-scopes", "run.gpuprof")
    # phases runs "nested" three times at once: inside itself, and on a second thread.
    # All lie within the longest instance, so the energy counts once.
    for name in ["long", "nested"]:
        assert measured[name]["energy_j"] == integral(*reversed(scopes[name]))
    assert "short" not in measured

    long, nested, short = report("steps", "run.gpuprof")
    # The 1 ms step is too short to measure, so it shares a row with the step before it.
    assert table(report("energy-steps", "run.gpuprof"), "step", "steps", "energy_j") == [
        (0, 1, integral(long["start_ns"], long["duration_ns"])),
        (1, 2, integral(nested["start_ns"], nested["duration_ns"] + short["duration_ns"])),
    ]


@pytest.mark.timed
# JOULES is the offset of NVML's energy counter, so lowering it acts as a reset.
def test_energy_counter_reset_and_recording_pause_add_no_energy():
    with paused_phases(
        "gpu=0",
        "a=600",
        "stop",
        "b=1000",
        "start",
        "gpu=0",
        "wait",
        "c=600",
        env=machine(JOULES=1e6),
    ):
        time.sleep(0.3)
        change_settings(JOULES=0)
    (energy,) = report("energy", "run.gpuprof")
    assert energy["mean_power_w"] == pytest.approx(100, rel=0.05)
    recorded_ns = report("overview", "run.gpuprof")[0]["recorded_ns"]
    assert energy["measured_ns"] == pytest.approx(recorded_ns, rel=0.3)


@pytest.mark.timed
def test_energy_of_a_gpu_shared_by_ranks_counts_once():
    def rank(number):
        return machine() | {"GPUPROF_OUTPUT": "job", "RANK": str(number), "WORLD_SIZE": "3"}

    words = ["gpu=0", "a=500", "step", "wait", "step"]
    with paused_phases(*words, env=rank(0)), paused_phases(*words, env=rank(1)):
        time.sleep(2)
    # Rank 2 runs afterwards, and has the GPU to itself.
    phases("gpu=0", "alone=1000", env=rank(2))
    starts = [row["start_unix_ns"] for row in report("overview", "job")]
    per_rank = [report("energy", "job", "--rank", number)[0] for number in range(3)]
    ends = [start + energy["measured_ns"] for start, energy in zip(starts, per_rank)]
    union_ns = max(ends[:2]) - starts[0] + per_rank[2]["measured_ns"]
    (total,) = report("energy", "job")
    assert total["energy_j"] == pytest.approx(100 * union_ns / 1e9, rel=0.1)
    assert report("telemetry", "job")[0]["rank_list"] == "0-2"
    assert len(report("telemetry-host", "job")) == 1
    for name, key in [("energy-scopes", "wait"), ("energy-steps", None)]:
        assert by_name(name, "job")[key] == by_name(name, "job", "--rank", 0)[key]
    assert "alone" in by_name("energy-scopes", "job")


@pytest.mark.timed
def test_energy_of_ranks_that_take_turns_on_a_gpu_is_summed():
    def rank(number):
        return machine() | {"GPUPROF_OUTPUT": "job", "RANK": str(number), "WORLD_SIZE": "2"}

    with paused_phases("gpu=0", "work=1000", "wait", "work=1000", env=rank(0)):
        phases("gpu=0", "work=1500", env=rank(1))
    worked_ns = by_name("scopes", "job")["work"]["total_ns"]
    work = by_name("energy-scopes", "job")["work"]
    assert work["energy_j"] == pytest.approx(100 * worked_ns / 1e9, rel=0.1)
    assert work["gpus"] == 1


@pytest.mark.timed
def test_gpu_lost_during_the_run_keeps_its_earlier_samples():
    with paused_phases("gpu=0", "gpu=1", "a=500", "wait", "b=1000", env=machine(XID_1=79)):
        change_settings(LOST_1=1)
    rows, energy = by_uuid("telemetry"), by_uuid("energy")
    keys = ["lost", "xids", "mean_power_w", "mean_utilization"]
    assert table([rows[uuid_of(1)], rows[uuid_of(0)]], *keys) == [
        (True, 1, 150, 0.8),
        (False, 0, 100, 0.9),
    ]
    assert energy[uuid_of(1)]["mean_power_w"] == pytest.approx(150, rel=0.1)
    assert energy[uuid_of(1)]["measured_ns"] < energy[uuid_of(0)]["measured_ns"] - 0.8e9
    assert by_name("energy-scopes", "run.gpuprof")["b"]["gpus"] == 1
    stderr = gpuprof("stats", "run.gpuprof").stderr
    assert "the driver lost GPU 0" in stderr
    assert "reported Xid 79" in stderr
    power_events = [
        e for e in events("counter") if e["name"] == "GPU 1 (NVML's 0) power (W)"
    ]
    assert [e["value"] for e in power_events] == [150] * (len(power_events) - 1) + [None]


@pytest.mark.slow
def test_hung_driver_does_not_block_the_program():
    with paused_phases("gpu=0", "a=300", "wait", "b=300", env=machine()):
        change_settings(HANG=1)
    assert by_name("scopes", "run.gpuprof")["b"]["count"] == 1
    assert "NVML did not answer" in gpuprof("stats", "run.gpuprof").stderr


def test_unused_gpu_is_never_polled():
    # The simulator fails the program if it queries the utilization of CUDA device 1.
    run_until_sampled("gpu=0", "work=300", env=machine(FORBID_USE_1=1))
    assert list(by_uuid("telemetry")) == [uuid_of(0)]


@pytest.mark.timed
def test_link_throughput_is_correct_when_counters_wrap():
    run_until_sampled(
        "gpu=0", "work=2200", env=machine(4, LINKS_DOWN=2), metric="nvlink_sent"
    )
    pcie, *nvlinks = report("links", "run.gpuprof")
    # PCIe 3.0 x16: 8 GT/s per lane, with 128b/130b encoding. The simulated PCIe link
    # sends 2 GB/s and receives 6 GB/s. NVLink n sends n + 1 GB/s and receives 0.5 GB/s,
    # of a peak of 25 GB/s. All byte counters wrap after 0.5 s.
    peak = 16 * 8e9 * 128 / 130 / 8

    def about(*values):
        return tuple(pytest.approx(value, rel=0.15) for value in values)

    rates = ["sent_bytes_per_s", "received_bytes_per_s", "mean_share"]
    assert pcie["peak_bytes_per_s"] == pytest.approx(peak)
    assert table([pcie], *rates) == [about(2e9, 6e9, 6e9 / peak)]
    assert pcie["neighbours"] == "switch: 2; system: 0,1"
    assert table(nvlinks, "link", "up", "peer", *rates) == [
        (0, True, "switch", *about(1e9, 0.5e9, 1 / 25)),
        (1, False, None, None, None, None),
        (2, True, "GPU 2", *about(3e9, 0.5e9, 3 / 25)),
        (3, True, "GPU 2", *about(4e9, 0.5e9, 4 / 25)),
    ]
    assert (metrics(0)["nvlink_sent"]["mean"],) == about(8e9)


@pytest.mark.timed
def test_counter_that_could_wrap_between_samples_is_not_used():
    # At PCIe 5.0 rates, a 32-bit byte counter can wrap several times in a second. CUDA
    # device 0 falls back to NVML's throughput query, which device 1 lacks.
    env = machine(MAX_GENERATION=5, FAIL_THROUGHPUT_1=3) | {
        "GPUPROF_TELEMETRY_INTERVAL": "1s"
    }
    with paused_phases("gpu=0", "gpu=1", "wait", "stop", env=env):
        wait_until(lambda: "pcie_received" in metrics(0))
    assert metrics(0)["pcie_received"]["mean"] == pytest.approx(6e9, rel=0.15)
    # Only a final sample that closely follows the previous one can rule out a wrap.
    assert metrics(1).get("pcie_received", {"samples": 0})["samples"] <= 1


# GPM is NVML's GPU Performance Monitoring, which GPM=1 turns on in the simulator.
def test_sm_tensor_and_dram_activity_are_sampled_where_gpm_is_supported():
    run_until_sampled("gpu=0", "work=1200", env=machine(GPM=1), metric="sm_active")
    (row,) = report("telemetry", "run.gpuprof")
    keys = ["mean_sm_active", "mean_tensor_active", "mean_dram_active"]
    assert table([row], *keys) == [(0.75, 0.25, 0.5)]
    assert metrics(0)["pcie_sent"]["min"] == pytest.approx(1000 * 2**20)
    assert "sm_occupancy" not in metrics(0)


def test_exports_keep_all_telemetry():
    phases("gpu=0", "gpu=1", "step", "work=1200", "step", env=machine(XID_0=31, GPM_1=1))
    gpuprof("export", "run.gpuprof", "-o", "copy.gpuprof")
    names = "telemetry telemetry-metrics energy energy-scopes energy-steps links"
    for name in names.split():
        assert report(name, "copy.gpuprof") == report(name, "run.gpuprof") != []
    gpuprof("export", "run.gpuprof", "-o", "copy.json")
    assert by_name("counters", "copy.json")["GPU 0 (NVML's 1) power (W)"]["mean"] == 100


@pytest.mark.parametrize(
    ("reasons", "cause"),
    [(0x4, "its power limit"), (0x48, "heat"), (0x88, "a hardware slowdown")],
)
def test_throttling_finding_names_its_cause_and_cost(reasons, cause):
    phases("gpu=0", "gpu=1", "work=500", env=machine(REASONS_1=reasons, CLOCK_1=1500))
    found = findings("run.gpuprof")["throttling"]
    assert f"cause was {cause}," in found["message"]
    assert found["scope"].startswith("GPU 0 of ")
    sampled_ns = by_uuid("energy")[uuid_of(1)]["measured_ns"]
    # The cost is busy time x (1 - SM clock / maximum SM clock).
    assert found["cost_ns"] == pytest.approx(sampled_ns * 0.8 * (1 - 1500 / 2000))


def test_low_clock_without_a_throttle_reason_is_not_throttling():
    run_until_sampled("gpu=0", "work=300", env=machine(REASONS=0x3, CLOCK=300))
    assert by_uuid("telemetry")[uuid_of(0)]["mean_sm_clock_mhz"] == 300
    assert "throttling" not in findings("run.gpuprof")


@pytest.mark.slow
@pytest.mark.parametrize(("utilization", "found"), [(100, True), (40, False)])
def test_high_utilization_spent_in_nccl_kernels_is_reported(utilization, found):
    phases("gpu=0", "nccl=4000", env=machine(USE=utilization))
    assert by_uuid("telemetry")[uuid_of(0)]["mean_utilization"] == utilization / 100
    assert ("busy-in-nccl" in findings("run.gpuprof")) == found
