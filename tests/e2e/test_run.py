"""Tests `gpuprof run`: output files, child processes, signals and launchers.

Most tests run tests/unchanged/lifetimes.c, which makes 100 NVTX ranges named "work" and
then forks, execs, crashes or waits, as its argument says.

profile() runs `gpuprof run -o run.gpuprof`. Each process writes its own file, and the
name run.gpuprof refers to all files of the newest run. scope_counts() reads them as
{range or scope name: count}.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import (
    BIN,
    BUILD,
    SOURCE,
    by_name,
    column,
    findings,
    gpuprof,
    needs,
    profile,
    report,
    run,
    scope_counts,
    simulator,
    unsanitized,
)
from launchers import profile_job

PROGRAM = BIN / "lifetimes"
RUN = [BIN / "gpuprof", "run", "-o", "run.gpuprof"]
MPIRUN = "mpirun -n 3 --oversubscribe --allow-run-as-root".split()
MPIRUN += "--mca btl self --mca oob_tcp_if_include lo".split()


def files():
    return sorted(str(path) for path in Path().rglob("*.gpuprof"))


def finished(trace="run.gpuprof"):
    """Returns, for each process, whether its trace was closed properly."""
    return [row["finished"] for row in report("overview", trace)]


def start(*arguments, **options):
    """Starts `gpuprof run`. Returns its process, and the pid that the program prints."""
    process = subprocess.Popen(
        [*RUN, *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options
    )
    return process, int(process.stdout.readline())


def test_streams_arguments_limits_and_exit_status_pass_through():
    script = 'cat; printf "%s|" "$@"; ulimit -n; echo own >&2; exit 42'
    result = subprocess.run(
        [
            "sh",
            "-c",
            'ulimit -Sn 200; exec "$@"',
            "-",
            *RUN,
            "sh",
            "-c",
            script,
            "-",
            "-o",
            "--help",
            "--",
            "a b",
        ],
        input="in ",
        capture_output=True,
        text=True,
        check=False,
    )
    assert (result.returncode, result.stdout) == (42, "in -o|--help|--|a b|200\n")
    assert result.stderr.startswith("own\ngpuprof: nothing was recorded")
    assert report("overview", "run.gpuprof")[0]["program"] == "sh"


def test_summary_ends_with_a_working_stats_command():
    stderr = gpuprof("run", "--", "sh", "-c", f"cd /; {PROGRAM}; {PROGRAM}").stderr
    assert "warning" not in stderr
    (name,) = re.findall(r"wrote 2 traces; for more, run: gpuprof stats (\S+)\n$", stderr)
    assert scope_counts(name) == {"work": 200}
    assert profile("-q", PROGRAM).stderr == ""
    assert "Scopes" not in profile("--no-summary", PROGRAM).stderr


@pytest.mark.mpi
@needs("mpi_jacobi")
def test_summary_of_an_mpi_job_is_short_and_ends_with_the_advice():
    stderr = profile_job("openmpi", 4, BIN / "mpi_jacobi", env=simulator()).stderr
    lines = stderr.splitlines()
    assert len(lines) <= 45
    found = list(findings("job"))
    last_screen = "\n".join(lines[-24:])
    assert "4 ranks ran for" in last_screen
    assert f"1. {found[0]}: " in last_screen
    assert f"... and {len(report('mpi', 'job')) - 3} more; gpuprof stats --top 0" in stderr
    assert "Efficiency" not in stderr
    assert "warning" not in stderr


def test_runs_with_the_same_output_name_are_kept_separate():
    for times in [2, 3]:
        profile("sh", "-c", f"{PROGRAM};" * times)
    assert len(files()) == 5
    earlier = min(Path().glob("run.old-??????.gpuprof"))
    assert (scope_counts()["work"], scope_counts(earlier)["work"]) == (300, 200)
    profile("--overwrite", "sh", "-c", f"{PROGRAM};" * 4)
    assert len(files()) == 6
    assert (scope_counts()["work"], scope_counts(earlier)["work"]) == (400, 200)


def test_overwrite_works_in_a_folder_with_a_percent_sign(monkeypatch):
    Path("100%").mkdir()
    monkeypatch.chdir("100%")
    profile("sh", "-c", f"{PROGRAM};" * 3)
    stderr = profile("-f", "sh", "-c", f"{PROGRAM};" * 2).stderr
    assert files() == ["run.2.gpuprof", "run.gpuprof"]
    assert stderr.endswith("gpuprof stats run.gpuprof\n")


def test_overwrite_keeps_a_symlink_to_a_folder():
    Path("scratch").mkdir()
    Path("traces").symlink_to("scratch")
    gpuprof("run", "-f", "-o", "traces", PROGRAM)
    assert Path("traces").is_symlink()
    assert scope_counts("scratch") == {"work": 100}


def test_program_that_cannot_be_executed_overwrites_nothing():
    profile(PROGRAM)
    Path("train.py").touch()
    for program in ["./train.py", "./"]:
        profile("-f", program, status=126)
    assert scope_counts() == {"work": 100}


def test_overwrite_keeps_the_rotated_files_of_the_same_run():
    profile("--overwrite", "--rotate", "1M", "sh", "-c", f"{PROGRAM};" * 3)
    assert scope_counts() == {"work": 300}


@pytest.mark.parametrize("output", ["a [b] 100%%/*", "%h/%q{PART}.%p.gpuprof", "%q{WHOLE}"])
def test_output_can_have_special_characters_and_placeholders(output):
    env = {"PART": "x", "WHOLE": str(Path("y.gpuprof").resolve())}
    result = gpuprof(
        "run", "-o", output, "--process-name", "part %q{PART}", PROGRAM, env=env
    )
    assert "wrote 1 trace" in result.stderr
    assert report("overview", *files())[0]["process_name"] == "part x"


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["--trace", "cuda,osrt"], 2, "must be none, or a list of cuda"),
        (["--steps", "5"], 2, "FIRST:END"),
        (["--steps", "5:5"], 2, "FIRST:END"),
        (["--capture", "nvtx"], 2, "range:NAME"),
        (["--delay", "soon"], 2, "--delay"),
        (["--process-name", "%x"], 2, "has an unknown placeholder; use"),
        (["--snapshot-on", "a>1s"], 2, "needs GPUPROF_RING"),
        (["--no-such-flag"], 2, "--no-such-flag"),
        (["-o", "missing/run.gpuprof"], 1, "No such file or directory"),
        (["no-such-program"], 127, "cannot run no-such-program"),
        (["/dev/null"], 126, "Permission denied"),
    ],
)
def test_invalid_arguments_are_reported_before_the_program_runs(arguments, status, cause):
    assert cause in gpuprof("run", *arguments, "touch", "ran", status=status).stderr
    assert not any(Path().iterdir())


def test_every_api_option_has_a_flag():
    header = (SOURCE / "include" / "gpuprof" / "options.hpp").read_text()
    flags = set(re.findall(r"--([\w-]+)", gpuprof("run", "--help").stdout))
    assert {
        name.replace("_", "-") for name in re.findall(r'visit\("(\w+)"', header)
    } < flags


def test_statically_linked_program_runs_with_a_warning():
    Path("a.c").write_text("int main(void) { return 5; }")
    run("gcc", "-static", "a.c")
    assert "linked statically" in profile("./a.out", status=5).stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change a file's owner")
def test_setuid_program_runs_with_a_warning():
    shutil.copy("/bin/true", "setuid")
    os.chown("setuid", 65534, -1)
    os.chmod("setuid", 0o4755)
    assert "it is setuid" in profile("./setuid").stderr


@unsanitized
def test_process_that_records_nothing_gets_no_thread_or_cpp_runtime():
    stdout = profile("cat", "/proc/self/maps", "/proc/self/status").stdout
    assert "libgpuprof_preload" in stdout
    assert "libstdc++" not in stdout
    assert "Threads:\t1\n" in stdout
    assert re.search(r"SigCgt:\t0+\n", stdout)


@unsanitized
@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_programs_own_sanitizer_reports_nothing_in_gpuprof(sanitizer):
    Path("a.c").write_text("""
        #include <nvtx3/nvToolsExt.h>
        #include <sys/wait.h>
        #include <unistd.h>
        int main(void) {
          nvtxMarkA("before");
          nvtxNameOsThreadA(getpid(), "main");
          usleep(300000);
          int status = 0;
          if (FORKS && fork() != 0) wait(&status);
          for (int file = 3; !FORKS && file < 20; ++file) close(file);
          return status == 0 ? 0 : 1;
        }""")
    (headers,) = (SOURCE / ".deps" / "nvtx").glob("nvidia/*/include")
    forks = f"-DFORKS={int(sanitizer == 'address')}"
    run("gcc", f"-fsanitize={sanitizer}", f"-I{headers}", forks, "a.c")
    assert "Sanitizer" not in profile("./a.out").stderr
    assert report("marks", "run.gpuprof")[0]["count"] == 1


def test_program_linked_with_another_copy_of_the_library_is_recorded_once():
    Path("own copy").mkdir()
    for name in ["libgpuprof.so.0", "libnvtx_library.so"]:
        shutil.copy(BUILD / "lib" / name, "own copy")
    # tests/unchanged/linked.cc runs ten rounds, has 21 NVTX ranges "iterate", and forks.
    profile("env", f"LD_LIBRARY_PATH={Path('own copy').resolve()}", BIN / "linked", "fork")
    assert files() == ["run.2.gpuprof", "run.gpuprof"]
    found = scope_counts()
    assert (found["round"], found["iterate"], found["in child"]) == (10, 21, 1)


@unsanitized
def test_second_copy_of_the_library_leaves_the_control_socket_to_the_first():
    shutil.copy(BUILD / "lib/libgpuprof.so.0", ".")
    script = f"""
import ctypes
first = ctypes.CDLL("./libgpuprof.so.0")
ctypes.CDLL("{BUILD}/lib/libgpuprof.so.0")
first.gpuprof_step()
"""
    assert "cannot listen" not in profile("--control", sys.executable, "-c", script).stderr


def test_forks_while_other_threads_record_lose_no_events():
    # The program forks 40 times, and every second child records 10 ranges. It prints the
    # number of ranges that its two busy threads recorded.
    result = profile("--no-summary", PROGRAM, "forks")
    assert result.stderr.count("\n") == 1
    busy = int(result.stdout)
    assert scope_counts() == {"work": 100, "busy": busy, "around forks": 1, "child": 200}
    assert finished() == [True] * 21


def test_quick_exit_handlers_are_recorded():
    # An at_quick_exit handler ends a 101st range.
    profile(PROGRAM, "quick_exit", status=4)
    assert scope_counts() == {"work": 101}


def test_recording_continues_after_a_failed_and_a_successful_exec():
    profile(PROGRAM, "exec")
    assert scope_counts() == {"work": 200, "around failures": 1, "after failed exec": 5}
    assert finished() == [True, True]


@pytest.mark.parametrize(
    ("how", "status"),
    [
        ("_exit", 3),
        ("daemon", 0),
        ("abort", -signal.SIGABRT),
        ("trap", -signal.SIGTRAP),
        *(
            pytest.param(how, status, marks=unsanitized)
            for how, status in [
                ("pthread_exit", 0),
                ("crash", -signal.SIGSEGV),
                ("overflow", -signal.SIGSEGV),
                ("crash-with-handler", -signal.SIGSEGV),
            ]
        ),
    ],
)
def test_trace_is_complete_and_exit_status_is_unchanged_however_the_program_ends(
    how, status
):
    run(PROGRAM, how, status=status)
    # No periodic flush happens, so the ranges are in the trace only if the exit writes
    # them.
    stderr = profile("--flush-interval", "1h", PROGRAM, how, status=status).stderr
    assert (scope_counts(), finished()) == ({"work": 100}, [True])
    assert ("was killed by SIG" in stderr) == (status < 0)


def test_crash_saves_the_ring_buffer():
    # With --ring, events stay in memory until something saves them.
    profile("--ring", "1M", PROGRAM, "abort", status=-signal.SIGABRT)
    assert scope_counts() == {"work": 100}


# With "wait" the program leaves SIGTERM at its default. With "reraise" it has a handler
# that restores the default and raises the signal again.
@pytest.mark.parametrize("how", ["wait", "reraise"])
@pytest.mark.parametrize("target", ["gpuprof", "program", "group"])
def test_sigterm_finishes_the_trace_and_ends_the_program(how, target):
    process, pid = start("--flush-interval", "1h", PROGRAM, how, start_new_session=True)
    os.kill(
        {"gpuprof": process.pid, "program": pid, "group": -process.pid}[target],
        signal.SIGTERM,
    )
    process.communicate(timeout=60)
    assert process.returncode == -signal.SIGTERM
    assert (scope_counts(), finished()) == ({"work": 100}, [True])


def test_signal_to_the_process_group_is_delivered_once():
    # On SIGRTMIN + 1, the program exits with the number of SIGRTMIN signals that it got.
    process, pid = start(PROGRAM, "count-signals", start_new_session=True)
    # Real-time signals are queued, so a duplicate would be counted. The second signal
    # goes through gpuprof, and so arrives after any duplicate of the first.
    os.killpg(process.pid, signal.SIGRTMIN)
    os.kill(process.pid, signal.SIGRTMIN + 1)
    process.wait(timeout=60)
    process.communicate()
    assert process.returncode == 1


def test_signal_from_the_program_to_its_parent_is_forwarded_to_gpuprofs_parent():
    wait = "until [ -e seen ]; do sleep 0.01; done"
    script = f'trap "echo ready; touch seen" USR1; "$@" & {wait}; wait $!; echo $?'
    program = ["sh", "-c", f"kill -USR1 $PPID; {wait}"]
    assert run("sh", "-c", script, "-", *RUN, *program).stdout == "ready\n0\n"


def test_gpuprof_stops_and_continues_with_the_program_under_job_control():
    def as_a_job():
        os.setpgrp()
        signal.signal(signal.SIGTSTP, signal.SIG_DFL)

    # With "obey", the program echoes each word on its stdin.
    process, pid = start(PROGRAM, "obey", preexec_fn=as_a_job)
    process.send_signal(signal.SIGTSTP)
    assert os.WSTOPSIG(os.waitpid(process.pid, os.WUNTRACED)[1]) == signal.SIGTSTP
    assert "(stopped)" in Path(f"/proc/{pid}/status").read_text()
    os.kill(process.pid, signal.SIGCONT)
    assert process.communicate(b"again\n", timeout=60)[0] == b"again\n"


def test_pipe_reaches_eof_when_the_program_closes_it():
    process, _ = start("sh", "-c", "echo $$; exec >&-; read line")
    assert process.stdout.read() == b""
    process.communicate(b"line\n")
    assert process.returncode == 0


def test_killing_gpuprof_kills_the_program():
    process, _ = start(PROGRAM, "wait")
    process.kill()
    assert process.communicate(timeout=60) == (b"", None)


@pytest.mark.tools
@unsanitized
def test_python_still_gets_keyboard_interrupt():
    script = """
import nvtx, os, time
with nvtx.annotate("training"):
    print(os.getpid(), flush=True)
    time.sleep(100)
"""
    env = {**os.environ, "PYTHONPATH": str(SOURCE / ".deps" / "python-nvtx")}
    process, _ = start(
        sys.executable,
        "-c",
        script,
        env=env,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    process.send_signal(signal.SIGINT)
    assert b"KeyboardInterrupt" in process.communicate(timeout=60)[1]
    assert process.returncode == -signal.SIGINT
    assert scope_counts() == {"training": 1}


def check_job(stderr, ranks=3):
    """Checks the traces of an MPI job, and that `stderr` has exactly one summary."""
    assert stderr.count("Scopes\n  Count") == 1
    assert f"wrote {ranks} traces; for more, run: gpuprof stats run.gpuprof" in stderr
    assert "warning" not in stderr
    assert [row["rank"] for row in report("overview", "run.gpuprof")] == list(range(ranks))
    assert scope_counts() == {"work": 100 * ranks}


@pytest.mark.mpi
@unsanitized
def test_gpuprof_run_around_mpirun():
    check_job(profile(*MPIRUN, PROGRAM).stderr)


@pytest.mark.mpi
@unsanitized
def test_gpuprof_run_inside_mpirun():
    check_job(run(*MPIRUN, *RUN, PROGRAM).stderr)


def test_open_mpi_gets_flags_to_export_the_variables_to_other_hosts():
    Path("orterun").write_text('#!/bin/sh\necho "$@"')
    os.chmod("orterun", 0o755)
    words = profile("./orterun", "-n", "1", "model", ":", "-n", "2", "app").stdout
    for name in ["LD_PRELOAD", "NVTX_INJECTION64_PATH", "GPUPROF_OUTPUT", "GPUPROF_RUN"]:
        assert [f"-x {name} " in part for part in words.split(" : ")] == [True, True]
    assert words.endswith(" -n 2 app\n")


@pytest.mark.mpi
@unsanitized
@pytest.mark.parametrize("delimiter", [";", ","])
@pytest.mark.parametrize("where", ["home", "command line"])
def test_open_mpi_env_list_from_a_parameter_file_is_extended(where, delimiter):
    file = Path(".openmpi/mca-params.conf").resolve()
    file.parent.mkdir()
    file.write_text(
        f"mca_base_env_list = FIRST=a:b{delimiter}SECOND=2\n"
        f"mca_base_env_list_delimiter = {delimiter}\n"
    )
    env = {"HOME": os.getcwd()} if where == "home" else {}
    flags = [] if env else ["--mca", "mca_base_param_files", file]
    script = f'echo "$FIRST $SECOND $OMPI_MCA_mca_base_env_list"; exec {PROGRAM}'
    result = profile(*MPIRUN, *flags, "sh", "-c", script, env=env)
    assert (
        result.stdout.count(f"a:b 2 FIRST=a:b{delimiter}SECOND=2{delimiter}GPUPROF_") == 3
    )
    check_job(result.stderr)


# The variables that each launcher sets. The last one holds the rank.
LAUNCHERS = {
    "srun": "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_NTASKS=3 SLURM_PROCID",
    "torchrun": "WORLD_SIZE=3 LOCAL_WORLD_SIZE=3 RANK",
    "mpich": "PMI_SIZE=3 MPI_LOCALNRANKS=3 PMI_RANK",
}


def fake_launcher(variables, ranks="0 1 2"):
    """Returns a command prefix that starts ranks with a launcher's variables.

    `variables` is a value such as those of LAUNCHERS. In the tests below, `inside` means
    that the launcher starts `gpuprof run` for each rank, rather than the reverse.
    """
    return ["sh", "-c", f'for i in {ranks}; do {variables}=$i "$@" & done; wait', "-"]


@pytest.mark.parametrize("launcher", LAUNCHERS)
@pytest.mark.parametrize("inside", [True, False])
def test_srun_torchrun_and_mpich_ranks_form_one_job(launcher, inside):
    ranks = fake_launcher(LAUNCHERS[launcher])
    check_job(run(*(ranks + RUN if inside else RUN + ranks), PROGRAM).stderr)


def test_summary_notes_when_ranks_cannot_find_each_other():
    stderr = run(*fake_launcher("PMI_SIZE=3 PMI_RANK"), *RUN, PROGRAM).stderr
    assert stderr.count("this covers only rank 0") == 1
    assert "warning" not in stderr
    assert scope_counts() == {"work": 300}


def test_slurm_rank_of_the_batch_script_itself_is_ignored():
    env = {"SLURM_JOB_ID": "7", "SLURM_NTASKS": "3", "SLURM_PROCID": "0"}
    check_job(profile(*fake_launcher(LAUNCHERS["srun"]), PROGRAM, env=env).stderr)


def test_two_programs_in_one_launch_are_separate_runs():
    # Each rank first runs the program with "steps", which adds 20 ranges named "step".
    twice = ["sh", "-c", '"$@" steps && "$@"', "-", *RUN, PROGRAM]
    stderr = run(*fake_launcher(LAUNCHERS["srun"]), *twice).stderr
    first, second = re.findall(r"wrote 3 traces; for more, run: gpuprof stats (.*)", stderr)
    assert column(by_name("scopes", first), "count")["step"] == 60
    assert column(by_name("scopes", *second.split()), "count") == {"work": 300}


@pytest.mark.parametrize("inside", [True, False])
def test_smaller_job_that_overwrites_is_not_mixed_with_the_previous_one(inside):
    for step, ranks in enumerate(["0 1 2 3", "0 1"]):
        size = len(ranks.split())
        job = fake_launcher(f"SLURM_STEP_ID={step} SLURM_NTASKS={size} SLURM_PROCID", ranks)
        run(*([*job, *RUN, "-f"] if inside else [*RUN, "-f", *job]), PROGRAM)
    assert scope_counts() == {"work": 200}
    assert len(files()) == 2


def test_triggered_snapshot_is_readable_alone_and_a_misspelt_trigger_warns():
    # A scope "slow" of over 20 ms saves the in-memory ring buffer as a snapshot file.
    # tests/programs/phases.cc sleeps in each scope NAME=MS.
    flags = ["--ring=1M", "--snapshot-on=slow>20ms,slwo>20ms"]
    program = [BIN / "phases", "slow=100", "after=1500"]
    stderr = gpuprof("run", "-o", "why", *flags, *program, env=simulator()).stderr
    assert re.findall(r'snapshot_on names "(\w+)"', stderr) == ["slwo"]
    snapshot = min(Path("why").iterdir(), key=lambda path: len(path.name))
    (snapshot_overview,) = report("overview", snapshot)
    (merged_overview,) = report("overview", "why")
    assert (
        merged_overview["snapshot_reason"]
        == snapshot_overview["snapshot_reason"] + "; the program ended"
    )


def test_two_runs_without_ranks_have_no_straggler():
    for ms in (1, 60):
        steps = ["step", f"work={ms}"] * 3
        gpuprof("run", "-q", "-o", "runs", BIN / "phases", *steps, env=simulator())
    assert "straggler" not in findings("runs")
