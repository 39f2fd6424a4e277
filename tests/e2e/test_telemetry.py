"""What a recording samples, against the simulated NVML's known values."""

import json
import time

import pytest
from conftest import BIN, by_name, findings, gpuprof, profile, report, run, table, until
from nvml import GIB, change, machine, uuid_of, waiting


def phases(*words, env):
    return run(BIN / "phases", *words, env=env)


def by_uuid(name, *arguments):
    return {row["uuid"]: row for row in report(name, *(arguments or ["run.gpuprof"]))}


def metrics(number):
    rows = report("telemetry-metrics", "run.gpuprof")
    return {row["metric"]: row for row in rows if row["uuid"] == uuid_of(number)}


def sampled(*words, env, has="power", gpus=(0,)):
    """As phases, but it stays until each GPU has that metric, however busy the machine."""
    with waiting(*words, "wait", env=env):
        until(lambda: all(has in metrics(number) for number in gpus))


def events(kind, trace="run.gpuprof"):
    lines = gpuprof("export", trace, "--format", "jsonl", "--kind", kind, "-o", "-").stdout
    return [json.loads(line) for line in lines.splitlines()]


def test_only_the_gpus_that_get_work_are_kept_and_joined_by_uuid():
    sampled("gpu=0", "gpu=3", "work=300", env=machine(4), has="encoder", gpus=[0, 3])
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
    assert "\nTelemetry of the GPUs\n" in summary.stdout
    assert summary.stderr == ""


def test_the_counts_of_errors_are_those_since_the_driver_was_loaded():
    env = machine(REPLAYS=11, CORRECTED=5, UNCORRECTED=2)
    sampled("gpu=0", env=env, has="pcie_replays")
    wanted = {"pcie_replays": 11, "ecc_corrected": 5, "ecc_uncorrected": 2}
    assert {name: metrics(0)[name]["max"] for name in wanted} == wanted


def test_a_mig_instance_is_sampled_as_its_whole_gpu():
    sampled("gpu=1", "work=300", env=machine(MIG_1=1), gpus=[9])
    assert table(
        report("telemetry", "run.gpuprof"), "uuid", "mean_power_w", "mean_utilization"
    ) == [(uuid_of(9), 150, None)]


@pytest.mark.parametrize("settings", [{"OLD_DRIVER": 1}, {"USED_HAS_RESERVED": 1}])
def test_drivers_that_differ_give_the_same_values(settings):
    sampled("gpu=0", "work=300", env=machine(REASONS=0x4, **settings), has="memory_used")
    wanted = {"temperature": 60, "throttled_by_power": 1, "memory_used": GIB}
    assert {name: metrics(0)[name]["mean"] for name in wanted} == wanted


@pytest.mark.slow
@pytest.mark.parametrize("question", ["EVENTS", "WAIT"])
def test_a_watch_that_fails_claims_no_absence_of_xids(question):
    env = machine(**{f"FAIL_{question}_1": 999}, XID_0=31)
    phases("gpu=0", "gpu=1", "work=1200", env=env)
    rows = by_uuid("telemetry")
    assert (rows[uuid_of(0)]["xids"], rows[uuid_of(1)]["xids"]) == (1, None)


@pytest.mark.timed
def test_fields_that_are_refused_together_take_no_others_along():
    env = machine(LINKS_DOWN=0b1110, FAIL_FIELD197=3, FAIL_FIELD198=3)
    sampled("gpu=0", "work=1200", env=env, has="nvlink_sent")
    assert metrics(0)["nvlink_sent"]["mean"] == pytest.approx(1e9, rel=0.15)


@pytest.mark.slow
def test_a_gpu_whose_work_comes_late_is_sampled_from_then_on():
    with waiting("idle=5500", "gpu=1", "wait", env=machine()):
        until(lambda: report("telemetry", "run.gpuprof"))
    assert by_uuid("telemetry").keys() == {uuid_of(1)}
    assert min(event["start_ns"] for event in events("counter")) > 5e9


def test_an_unchanged_program_is_sampled_once_it_uses_cuda():
    env = machine() | {"GPUPROF_OUTPUT": "run.gpuprof"}
    profile("--telemetry-interval", "20ms", BIN / "phases", "gpu=1", "work=500", env=env)
    assert by_uuid("telemetry")[uuid_of(1)]["mean_power_w"] == 150


@pytest.mark.parametrize(
    ("words", "settings"),
    [(["work=200"], {}), (["gpu=0", "work=200"], {"GPUPROF_TELEMETRY": "off"})],
)
def test_without_work_or_when_off_nothing_is_kept(words, settings):
    phases(*words, env=machine() | settings)
    assert report("telemetry-metrics", "run.gpuprof") == []


def test_without_nvml_all_has_the_host_and_says_why():
    env = machine(FAIL_INIT=9) | {"GPUPROF_TELEMETRY": "all"}
    phases("work=300", env=env)
    assert report("telemetry", "run.gpuprof") == []
    assert 0 <= report("telemetry-host", "run.gpuprof")[0]["mean_cpu"] <= 1
    assert "driver is not loaded" in gpuprof("stats", "run.gpuprof").stderr


def test_what_is_not_supported_is_missing_and_not_asked_again():
    refused = [
        "POWER",
        "ENERGY",
        "USE",
        "ECC",
        "EVENTS",
        "FIELD197",
        "FIELD198",
        "THROUGHPUT",
    ]
    env = machine(**{f"FAIL_{name}_1": 3 for name in refused}, FAIL_TEMPERATURE_1=4)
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
    epoch, ramp = round(time.time()), 10
    env = machine(EPOCH=epoch, RAMP=ramp, **settings) | {
        "GPUPROF_TELEMETRY_INTERVAL": "50ms"
    }
    steps = ["step", "long=1000", "step", "nested=1000", "step", "short=1", "step"]
    phases("gpu=1", "settle=500", *steps, env=env)
    zero = report("overview", "run.gpuprof")[0]["start_unix_ns"] / 1e9 - epoch

    def integral(start_ns, duration_ns):
        middle = zero + (start_ns + duration_ns / 2) / 1e9
        return pytest.approx((150 + ramp * middle) * duration_ns / 1e9, rel=0.03)

    (whole,) = report("energy", "run.gpuprof")
    first_ns = min(e["start_ns"] for e in events("counter") if "power" in e["name"])
    assert whole["method"] == method
    assert whole["energy_j"] == integral(first_ns, whole["measured_ns"])

    scopes = {}
    for event in events("scope"):
        scopes[event["name"]] = max(
            scopes.get(event["name"], (0, 0)), (event["duration_ns"], event["start_ns"])
        )
    measured = by_name("energy-scopes", "run.gpuprof")
    # The three instances of "nested" lie in one.
    for name in ["long", "nested"]:
        assert measured[name]["energy_j"] == integral(*reversed(scopes[name]))
    assert "short" not in measured

    long, nested, short = report("steps", "run.gpuprof")
    assert table(report("energy-steps", "run.gpuprof"), "step", "steps", "energy_j") == [
        (0, 1, integral(long["start_ns"], long["duration_ns"])),
        (1, 2, integral(nested["start_ns"], nested["duration_ns"] + short["duration_ns"])),
    ]


@pytest.mark.timed
def test_a_counter_that_is_reset_and_a_pause_add_no_energy():
    with waiting(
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
        change(JOULES=0)
    (energy,) = report("energy", "run.gpuprof")
    assert energy["mean_power_w"] == pytest.approx(100, rel=0.05)
    recorded_ns = report("overview", "run.gpuprof")[0]["recorded_ns"]
    assert energy["measured_ns"] == pytest.approx(recorded_ns, rel=0.3)


@pytest.mark.timed
def test_ranks_that_share_a_gpu_count_it_once():
    def rank(number):
        return machine() | {"GPUPROF_OUTPUT": "job", "RANK": str(number), "WORLD_SIZE": "3"}

    words = ["gpu=0", "a=500", "step", "wait", "step"]
    with waiting(*words, env=rank(0)), waiting(*words, env=rank(1)):
        time.sleep(2)
    # This one has it to itself, afterwards.
    phases("gpu=0", "alone=1000", env=rank(2))
    starts = [row["start_unix_ns"] for row in report("overview", "job")]
    alone = [report("energy", "job", "--rank", number)[0] for number in range(3)]
    ends = [start + own["measured_ns"] for start, own in zip(starts, alone)]
    union_ns = max(ends[:2]) - starts[0] + alone[2]["measured_ns"]
    (whole,) = report("energy", "job")
    assert whole["energy_j"] == pytest.approx(100 * union_ns / 1e9, rel=0.1)
    assert report("telemetry", "job")[0]["rank_list"] == "0-2"
    assert len(report("telemetry-host", "job")) == 1
    for name, key in [("energy-scopes", "wait"), ("energy-steps", None)]:
        assert by_name(name, "job")[key] == by_name(name, "job", "--rank", 0)[key]
    assert "alone" in by_name("energy-scopes", "job")


@pytest.mark.timed
def test_ranks_that_take_turns_on_a_gpu_both_count():
    def rank(number):
        return machine() | {"GPUPROF_OUTPUT": "job", "RANK": str(number), "WORLD_SIZE": "2"}

    with waiting("gpu=0", "work=1000", "wait", "work=1000", env=rank(0)):
        phases("gpu=0", "work=1500", env=rank(1))
    worked_ns = by_name("scopes", "job")["work"]["total_ns"]
    work = by_name("energy-scopes", "job")["work"]
    assert work["energy_j"] == pytest.approx(100 * worked_ns / 1e9, rel=0.1)
    assert work["gpus"] == 1


@pytest.mark.timed
def test_a_gpu_that_is_lost_midway():
    with waiting("gpu=0", "gpu=1", "a=500", "wait", "b=1000", env=machine(XID_1=79)):
        change(LOST_1=1)
    rows, energy = by_uuid("telemetry"), by_uuid("energy")
    keys = ["lost", "xids", "mean_power_w", "mean_utilization"]
    assert table([rows[uuid_of(1)], rows[uuid_of(0)]], *keys) == [
        (True, 1, 150, 0.8),
        (False, 0, 100, 0.9),
    ]
    assert energy[uuid_of(1)]["mean_power_w"] == pytest.approx(150, rel=0.1)
    assert energy[uuid_of(1)]["measured_ns"] < energy[uuid_of(0)]["measured_ns"] - 0.8e9
    assert by_name("energy-scopes", "run.gpuprof")["b"]["gpus"] == 1
    said = gpuprof("stats", "run.gpuprof").stderr
    assert "the driver lost GPU 0" in said
    assert "reported Xid 79" in said
    lane = [e for e in events("counter") if e["name"] == "GPU 1 (NVML's 0) power (W)"]
    assert [e["value"] for e in lane] == [150] * (len(lane) - 1) + [None]


@pytest.mark.slow
def test_a_driver_that_hangs_does_not_hold_the_program():
    with waiting("gpu=0", "a=300", "wait", "b=300", env=machine()):
        change(HANG=1)
    assert by_name("scopes", "run.gpuprof")["b"]["count"] == 1
    assert "NVML did not answer" in gpuprof("stats", "run.gpuprof").stderr


def test_a_gpu_that_the_process_does_not_use_is_never_polled():
    sampled("gpu=0", "work=300", env=machine(FORBID_USE_1=1))
    assert list(by_uuid("telemetry")) == [uuid_of(0)]


@pytest.mark.timed
def test_links_with_counters_that_wrap():
    sampled("gpu=0", "work=2200", env=machine(4, LINKS_DOWN=2), has="nvlink_sent")
    pcie, *nvlinks = report("links", "run.gpuprof")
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
def test_a_count_that_could_wrap_unseen_is_not_used():
    env = machine(MAX_GENERATION=5, FAIL_THROUGHPUT_1=3) | {
        "GPUPROF_TELEMETRY_INTERVAL": "1s"
    }
    with waiting("gpu=0", "gpu=1", "wait", "stop", env=env):
        until(lambda: "pcie_received" in metrics(0))
    assert metrics(0)["pcie_received"]["mean"] == pytest.approx(6e9, rel=0.15)
    # Only a last sample that follows at once can be sure.
    assert metrics(1).get("pcie_received", {"samples": 0})["samples"] <= 1


def test_activity_where_the_gpu_offers_it():
    sampled("gpu=0", "work=1200", env=machine(GPM=1), has="sm_active")
    (row,) = report("telemetry", "run.gpuprof")
    keys = ["mean_sm_active", "mean_tensor_active", "mean_dram_active"]
    assert table([row], *keys) == [(0.75, 0.25, 0.5)]
    assert metrics(0)["pcie_sent"]["min"] == pytest.approx(1000 * 2**20)
    assert "sm_occupancy" not in metrics(0)


def test_an_export_keeps_it_all():
    phases("gpu=0", "gpu=1", "step", "work=1200", "step", env=machine(XID_0=31, GPM_1=1))
    gpuprof("export", "run.gpuprof", "-o", "copy.gpuprof")
    names = "telemetry telemetry-metrics energy energy-scopes energy-steps links"
    for name in names.split():
        assert report(name, "copy.gpuprof") == report(name, "run.gpuprof") != []
    gpuprof("export", "run.gpuprof", "-o", "copy.json")
    assert by_name("counters", "copy.json")["GPU 0 (NVML's 1) power (W)"]["mean"] == 100


@pytest.mark.parametrize(
    ("reasons", "cause"),
    [(0x4, "its power limit"), (0x48, "heat"), (0x88, "the hardware's brake")],
)
def test_throttling(reasons, cause):
    phases("gpu=0", "gpu=1", "work=500", env=machine(REASONS_1=reasons, CLOCK_1=1500))
    found = findings("run.gpuprof")["throttling"]
    assert f"cause was {cause}," in found["message"]
    assert found["scope"].startswith("GPU 0 of ")
    sampled_ns = by_uuid("energy")[uuid_of(1)]["measured_ns"]
    assert found["cost_ns"] == pytest.approx(sampled_ns * 0.8 * (1 - 1500 / 2000))


def test_a_low_clock_for_no_such_reason_is_no_throttling():
    sampled("gpu=0", "work=300", env=machine(REASONS=0x3, CLOCK=300))
    assert by_uuid("telemetry")[uuid_of(0)]["mean_sm_clock_mhz"] == 300
    assert "throttling" not in findings("run.gpuprof")


@pytest.mark.slow
@pytest.mark.parametrize(("use", "found"), [(100, True), (40, False)])
def test_busy_by_nvml_yet_in_nccl(use, found):
    phases("gpu=0", "nccl=4000", env=machine(USE=use))
    assert by_uuid("telemetry")[uuid_of(0)]["mean_utilization"] == use / 100
    assert ("busy-in-nccl" in findings("run.gpuprof")) == found
