"""Tests that the host events of a killed process are recovered from its journal.

The journal is the file in /dev/shm that holds a process's unwritten events. The program is
tests/programs/killed.cc. It counts its ended scopes in a shared file, independently of
gpuprof, so the expected counts are known whenever it is killed.
"""

import contextlib
import os
import random
import shutil
import signal
import stat
import struct
import subprocess
import time
from pathlib import Path

import pytest
from conftest import BIN, by_name, gpuprof, profile, report, run, unsanitized

KILLED = BIN / "killed"
MODES = {
    "file": {},
    "ring": {"GPUPROF_RING": "64M"},
    "rotated": {"GPUPROF_ROTATE": "64K"},
    "summary": {"GPUPROF_DETAIL": "summary", "GPUPROF_SUMMARY_INTERVAL": "30ms"},
    "summary and ring": {"GPUPROF_DETAIL": "summary", "GPUPROF_RING": "64M"},
}
# Other tests leave journals, and process ids are reused.
EARLIER_JOURNALS = set(Path("/dev/shm").glob("gpuprof.*"))
needs_namespaces = pytest.mark.skipif(
    subprocess.run(["unshare", "-Urm", "true"], check=False).returncode != 0,
    reason="user namespaces are not allowed",
)


def journals(pid):
    files = Path("/dev/shm").glob(f"gpuprof.{os.geteuid()}.{pid}.*")
    return [file for file in files if file not in EARLIER_JOURNALS]


def is_dead(pid):
    """Whether all threads of the process have ended. It may not have been reaped yet."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        tasks = os.listdir(f"/proc/{pid}/task")
        return len(tasks) == 1 and ") Z " in Path(f"/proc/{pid}/stat").read_text()
    return True


@contextlib.contextmanager
def recording(children=0, output="job", **env):
    """Yields the running program, and then kills it and its children."""
    env = {**os.environ, "GPUPROF_OUTPUT": output, **env}
    command = [KILLED, str(children)]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"ready\n"
            yield process
        finally:
            pids = {pid for pid, _ in workers()}
            for pid in pids:
                os.kill(pid, signal.SIGKILL)
    while not all(map(is_dead, pids)):
        time.sleep(0.001)


def workers():
    """Returns (pid, number of ended scopes) for each worker."""
    return list(struct.iter_unpack("qq", Path("counts").read_bytes()))


def check_nothing_is_lost(trace):
    scopes = by_name("scopes", trace)
    for number, (_, ended) in enumerate(workers()):
        row = scopes[f"work {number}"]
        # A worker counts a scope just after its end.
        assert ended <= row["count"] <= row["count"] + row["open"] <= ended + 1
    assert (scopes["main"]["count"], scopes["main"]["open"]) == (0, 1)
    assert (scopes["worker"]["count"], scopes["worker"]["open"]) == (0, len(workers()))
    for process in report("overview", trace):
        assert not process["finished"]
        assert process["missing_chunks"] == process["dropped_scopes"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_kills_at_random_moments_lose_no_scope(mode):
    generator = random.Random(mode)
    for _ in range(int(os.environ.get("GPUPROF_TEST_KILLS", "40"))):
        # Half of the runs write often, so that kills also fall inside writes.
        flush = generator.choice([{}, {"GPUPROF_FLUSH_INTERVAL": "2ms"}])
        with recording(generator.randrange(3), **MODES[mode], **flush):
            time.sleep(generator.random() * 0.08)
        check_nothing_is_lost("job")
        if mode == "summary and ring":
            check_nothing_is_lost("job/snapshots")
        assert [file for pid, _ in workers() for file in journals(pid)] == []
        shutil.rmtree("job")


@unsanitized
@pytest.mark.parametrize("mode", ["file", "ring"])
def test_crash_keeps_new_names_ranges_threads_and_counters(mode):
    env = {"GPUPROF_OUTPUT": "run.gpuprof", **MODES[mode]}
    run(KILLED, 0, "names", env=env, status=-signal.SIGSEGV)
    result = gpuprof("stats", "run.gpuprof")
    assert "its last host events were recovered" in result.stderr
    scopes = by_name("scopes", "run.gpuprof")
    assert {name: (row["count"], row["open"]) for name, row in scopes.items()} == {
        "open range": (0, 1),
        "ended range": (1, 0),
        "on the helper": (1, 0),
        "crashing": (0, 1),
        "x" * 50_000: (1, 0),
    }
    assert by_name("counters", "run.gpuprof")["loss"]["count"] == 1
    assert "helper" in gpuprof("stats", "--report", "threads", "run.gpuprof").stdout


@pytest.mark.timed
def test_open_scope_is_timed_up_to_the_kill():
    with recording():
        began = time.monotonic()
        time.sleep(0.7)
        lived_ns = (time.monotonic() - began) * 1e9
    assert by_name("scopes", "job")["main"]["open_ns"] == pytest.approx(lived_ns, abs=1e8)


def test_run_recovers_the_ring_of_a_killed_program():
    profile("--ring", "1M", "--", KILLED, 0, "stop", status=-signal.SIGKILL)
    files = [file.name for file in Path().iterdir()]
    assert files == ["run.gpuprof"]
    assert by_name("scopes", "run.gpuprof")["before stop"]["count"] == 1


def test_failed_exec_keeps_the_journal():
    profile("--", KILLED, 0, "exec", status=-signal.SIGKILL)
    assert by_name("scopes", "run.gpuprof")["after exec"]["count"] == 1


def test_journal_is_private_and_a_running_process_is_left_alone():
    with recording() as process:
        (journal,) = journals(process.pid)
        assert stat.S_IMODE(journal.stat().st_mode) == 0o600
        assert gpuprof("recover", "job").stdout == ""
        assert journal.exists()
        # No descriptor stays open that the program could close or a child inherit.
        links = map(os.readlink, Path(f"/proc/{process.pid}/fd").glob("[0-9]"))
        assert not any("/dev/shm" in link for link in links)
    journal.chmod(0o640)
    assert gpuprof("recover", "job").stdout == ""
    journal.chmod(0o600)
    assert f"of process {process.pid}" in gpuprof("recover", "job").stdout


def test_concurrent_and_repeated_recoveries_write_each_event_once():
    with recording(2):
        time.sleep(0.05)
    command = [BIN / "gpuprof", "recover", "job"]
    racers = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(4)]
    lines = [line for racer in racers for line in racer.communicate()[0].splitlines()]
    assert len(lines) == 3
    sizes = sorted(file.stat().st_size for file in Path("job").iterdir())
    check_nothing_is_lost("job")
    assert sorted(file.stat().st_size for file in Path("job").iterdir()) == sizes


def test_recovery_that_was_cut_short_is_completed():
    with recording(output="run.gpuprof") as process:
        time.sleep(0.05)
    # The limit on the file's size stops the first recovery in the middle of a chunk.
    limit = Path("run.gpuprof").stat().st_size + 100
    command = ["prlimit", f"--fsize={limit}", BIN / "gpuprof", "recover", "run.gpuprof"]
    assert "File too large" in run(*command, status=1).stderr
    assert journals(process.pid)
    check_nothing_is_lost("run.gpuprof")


def test_trace_that_a_restart_renamed_is_still_recovered():
    with recording(output="run.gpuprof"):
        pass
    run(BIN / "whole_api_cc", env={"GPUPROF_OUTPUT": "run.gpuprof"})
    check_nothing_is_lost("run.old-1.gpuprof")


def test_ring_of_the_newest_run_gets_the_name():
    for _ in range(2):
        with recording(output="run.gpuprof", GPUPROF_RING="64M"):
            time.sleep(0.02)
    check_nothing_is_lost("run.gpuprof")
    assert sorted(map(str, Path().glob("*.gpuprof"))) == [
        "run.gpuprof",
        "run.old-1.gpuprof",
    ]


def test_reading_another_trace_recovers_nothing():
    run(BIN / "whole_api_cc", env={"GPUPROF_OUTPUT": "other.gpuprof"})
    with recording(output="run.gpuprof", GPUPROF_RING="64M"):
        pass
    gpuprof("stats", "other.gpuprof")
    assert not Path("run.gpuprof").exists()
    check_nothing_is_lost("run.gpuprof")


def test_damaged_journal_gives_no_crash():
    generator = random.Random(1)
    for _ in range(20):
        with recording(GPUPROF_DETAIL=generator.choice(["full", "summary"])) as process:
            pass
        (journal,) = journals(process.pid)
        with journal.open("r+b", buffering=0) as file:
            # Overwrite words at the start of the pages in use, where the headers are.
            page = 0
            with contextlib.suppress(OSError):
                while True:
                    page = os.lseek(file.fileno(), page, os.SEEK_DATA)
                    if generator.random() < 0.3:
                        offset = page + 8 * generator.randrange(1, 120)
                        os.pwrite(file.fileno(), generator.randbytes(8), offset)
                    page += 4096
        command = [BIN / "gpuprof", "stats", "job"]
        assert subprocess.run(command, capture_output=True, check=False).returncode == 0
        journal.unlink(missing_ok=True)
        shutil.rmtree("job")


@unsanitized
def test_child_of_a_raw_fork_does_not_share_the_queue():
    run(KILLED, 0, "raw-fork", env={"GPUPROF_OUTPUT": "run.gpuprof"})
    scopes = by_name("scopes", "run.gpuprof")
    assert {name: (row["count"], row["open"]) for name, row in scopes.items()} == {
        "around the fork": (1, 0),
        "parent": (100_000, 0),
    }


def test_without_a_journal_the_trace_ends_at_the_last_flush():
    with recording(GPUPROF_JOURNAL="off") as process:
        assert journals(process.pid) == []
    assert "run gpuprof recover on its host" in gpuprof("stats", "job").stderr


def in_own_shm(script, file_system="-t tmpfs -o size=64m"):
    """Runs a shell script with an empty /dev/shm of its own, and returns its output.

    In the script, `start` runs the program until it is ready, and `finish` kills it.
    """
    preamble = f"""
        set -e
        mount {file_system} none /dev/shm
        export GPUPROF_OUTPUT=job
        start() {{
            : > ready; {KILLED} 0 > ready &
            until [ -s ready ]; do sleep 0.01; done
        }}
        finish() {{ kill -KILL $!; wait $! || [ $? = 137 ]; }}
        gpuprof() {{ {BIN}/gpuprof "$@"; }}
    """
    return run("unshare", "-Urm", "sh", "-c", preamble + script).stdout.split()


@needs_namespaces
def test_file_system_that_fills_up_does_not_harm_the_program():
    # `finish` fails unless the program was alive, and so got no SIGBUS.
    in_own_shm("""
        start
        cat /dev/zero > /dev/shm/filler || true
        sleep 1.5
        finish
        gpuprof recover
    """)
    scopes = by_name("scopes", "job")
    for number, (_, ended) in enumerate(workers()):
        assert 0 < scopes[f"work {number}"]["count"] <= ended + 1


@needs_namespaces
@pytest.mark.parametrize("file_system", ["-t tmpfs -o size=4k", "-t ramfs"])
def test_no_journal_on_a_full_file_system_or_one_that_is_not_tmpfs(file_system):
    assert in_own_shm("start; ls /dev/shm; finish", file_system) == []


@needs_namespaces
def test_journal_takes_at_most_a_sixteenth_of_the_free_space():
    script = (
        "export GPUPROF_RING=1G; start; sleep 2; du -sk /dev/shm; finish; gpuprof recover"
    )
    assert 1024 < int(in_own_shm(script)[0]) <= 64 * 1024 / 16
    # The recovered part of the ring buffer still reaches up to the kill.
    assert by_name("scopes", "job")["main"]["open_ns"] > 2e9


@needs_namespaces
def test_many_journals_leave_half_of_the_file_system_free():
    script = """
        export GPUPROF_RING=64M
        dd if=/dev/zero of=/dev/shm/data bs=1M count=24
        for i in $(seq 12); do mkdir $i; cd $i; start; pids="$pids $!"; cd ..; done
        sleep 1
        kill -KILL $pids
        stat -f -c '%a %b' /dev/shm
    """
    free, total = map(int, in_own_shm(script))
    assert free > 0.48 * total


@needs_namespaces
def test_leftovers_do_not_pile_up():
    kibibytes, _, count = in_own_shm(f"""
        for i in $(seq 40); do start; finish; done
        {BIN}/whole_api_cc > /dev/null
        du -sk /dev/shm
        ls /dev/shm | wc -l
    """)
    assert int(kibibytes) <= 64 * 1024 / 16
    assert 1 <= int(count) < 40


@needs_namespaces
def test_process_with_nothing_to_recover_leaves_nothing():
    assert (
        in_own_shm(f"""
            {KILLED} 0 stop || true
            {BIN}/whole_api_cc > /dev/null
            GPUPROF_RING=1M {BIN}/whole_api_cc > /dev/null
            ls /dev/shm
        """)
        == []
    )
