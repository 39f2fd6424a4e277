"""`gpuprof run`: its files, its children, and how it ends."""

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
    counts,
    findings,
    gpuprof,
    needs,
    profile,
    report,
    run,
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
    return [row["finished"] for row in report("overview", trace)]


def start(*arguments, **options):
    """Returns gpuprof's process, and the program's id once that is ready."""
    process = subprocess.Popen(
        [*RUN, *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options
    )
    return process, int(process.stdout.readline())


def test_the_streams_the_arguments_and_the_status_are_the_programs():
    script = 'cat; printf "%s|" "$@"; ulimit -n; echo own >&2; exit 42'
    done = subprocess.run(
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
    assert (done.returncode, done.stdout) == (42, "in -o|--help|--|a b|200\n")
    assert done.stderr.startswith("own\ngpuprof: nothing was recorded")
    assert report("overview", "run.gpuprof")[0]["program"] == "sh"


def test_the_summary_ends_with_a_command_that_works():
    said = gpuprof("run", "--", "sh", "-c", f"cd /; {PROGRAM}; {PROGRAM}").stderr
    assert "warning" not in said
    (name,) = re.findall(r"wrote 2 traces; for more, run: gpuprof stats (\S+)\n$", said)
    assert counts(name) == {"work": 200}
    assert profile("-q", PROGRAM).stderr == ""
    assert "Scopes" not in profile("--no-summary", PROGRAM).stderr


@pytest.mark.mpi
@needs("mpi_jacobi")
def test_the_summary_of_a_job_is_short_and_ends_with_the_advice():
    said = profile_job("openmpi", 4, BIN / "mpi_jacobi", env=simulator()).stderr
    lines = said.splitlines()
    assert len(lines) <= 45
    found = list(findings("job"))
    in_view = "\n".join(lines[-24:])
    assert "4 ranks ran for" in in_view
    assert f"1. {found[0]}: " in in_view
    assert f"... and {len(report('mpi', 'job')) - 3} more; gpuprof stats --top 0" in said
    assert "Efficiency" not in said
    assert "warning" not in said


def test_runs_of_one_name_stay_apart():
    for times in [2, 3]:
        profile("sh", "-c", f"{PROGRAM};" * times)
    assert len(files()) == 5
    earlier = min(Path().glob("run.old-??????.gpuprof"))
    assert (counts()["work"], counts(earlier)["work"]) == (300, 200)
    profile("--overwrite", "sh", "-c", f"{PROGRAM};" * 4)
    assert len(files()) == 6
    assert (counts()["work"], counts(earlier)["work"]) == (400, 200)


def test_overwriting_in_a_folder_with_a_percent_sign(monkeypatch):
    Path("100%").mkdir()
    monkeypatch.chdir("100%")
    profile("sh", "-c", f"{PROGRAM};" * 3)
    said = profile("-f", "sh", "-c", f"{PROGRAM};" * 2).stderr
    assert files() == ["run.2.gpuprof", "run.gpuprof"]
    assert said.endswith("gpuprof stats run.gpuprof\n")


def test_overwriting_keeps_a_link_to_a_folder():
    Path("scratch").mkdir()
    Path("traces").symlink_to("scratch")
    gpuprof("run", "-f", "-o", "traces", PROGRAM)
    assert Path("traces").is_symlink()
    assert counts("scratch") == {"work": 100}


def test_a_program_that_cannot_run_replaces_nothing():
    profile(PROGRAM)
    Path("train.py").touch()
    for program in ["./train.py", "./"]:
        profile("-f", program, status=126)
    assert counts() == {"work": 100}


def test_overwriting_spares_the_rotated_files_of_the_same_run():
    profile("--overwrite", "--rotate", "1M", "sh", "-c", f"{PROGRAM};" * 3)
    assert counts() == {"work": 300}


@pytest.mark.parametrize("output", ["a [b] 100%%/*", "%h/%q{PART}.%p.gpuprof", "%q{WHOLE}"])
def test_odd_names_and_placeholders(output):
    env = {"PART": "x", "WHOLE": str(Path("y.gpuprof").resolve())}
    said = gpuprof("run", "-o", output, "--process-name", "part %q{PART}", PROGRAM, env=env)
    assert "wrote 1 trace" in said.stderr
    assert report("overview", *files())[0]["process_name"] == "part x"


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["--trace", "cuda,osrt"], 2, "must be none, or a list of cuda"),
        (["--steps", "5"], 2, "FIRST:END"),
        (["--steps", "5:5"], 2, "FIRST:END"),
        (["--capture", "nvtx"], 2, "range:NAME"),
        (["--delay", "soon"], 2, "--delay"),
        (["--process-name", "%x"], 2, "has a % that is none of"),
        (["--snapshot-on", "a>1s"], 2, "needs GPUPROF_RING"),
        (["--no-such-flag"], 2, "--no-such-flag"),
        (["-o", "missing/run.gpuprof"], 1, "No such file or directory"),
        (["no-such-program"], 127, "cannot run no-such-program"),
        (["/dev/null"], 126, "Permission denied"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(arguments, status, cause):
    assert cause in gpuprof("run", *arguments, "touch", "ran", status=status).stderr
    assert not any(Path().iterdir())


def test_every_option_is_a_flag():
    header = (SOURCE / "include" / "gpuprof" / "options.hpp").read_text()
    flags = set(re.findall(r"--([\w-]+)", gpuprof("run", "--help").stdout))
    assert {
        name.replace("_", "-") for name in re.findall(r'visit\("(\w+)"', header)
    } < flags


def test_a_static_program_runs_with_a_message():
    Path("a.c").write_text("int main(void) { return 5; }")
    run("gcc", "-static", "a.c")
    assert "linked statically" in profile("./a.out", status=5).stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_setuid_program_runs_with_a_message():
    shutil.copy("/bin/true", "theirs")
    os.chown("theirs", 65534, -1)
    os.chmod("theirs", 0o4755)
    assert "it is setuid" in profile("./theirs").stderr


@unsanitized
def test_a_process_that_records_nothing_gets_neither_a_thread_nor_a_cpp_runtime():
    seen = profile("cat", "/proc/self/maps", "/proc/self/status").stdout
    assert "libgpuprof_preload" in seen
    assert "libstdc++" not in seen
    assert "Threads:\t1\n" in seen
    assert re.search(r"SigCgt:\t0+\n", seen)


@unsanitized
@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_a_programs_own_sanitizer_finds_nothing_in_gpuprof(sanitizer):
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


def test_a_program_linked_with_another_copy_gives_one_trace():
    Path("own copy").mkdir()
    for name in ["libgpuprof.so.0", "libnvtx_library.so"]:
        shutil.copy(BUILD / "lib" / name, "own copy")
    profile("env", f"LD_LIBRARY_PATH={Path('own copy').resolve()}", BIN / "linked", "fork")
    assert files() == ["run.2.gpuprof", "run.gpuprof"]
    found = counts()
    assert (found["round"], found["iterate"], found["in child"]) == (10, 21, 1)


@unsanitized
def test_a_later_copy_leaves_the_socket_of_ctl_to_the_first():
    shutil.copy(BUILD / "lib/libgpuprof.so.0", ".")
    script = f"""
import ctypes
first = ctypes.CDLL("./libgpuprof.so.0")
ctypes.CDLL("{BUILD}/lib/libgpuprof.so.0")
first.gpuprof_step()
"""
    assert "cannot listen" not in profile("--control", sys.executable, "-c", script).stderr


def test_forks_under_load():
    done = profile("--no-summary", PROGRAM, "forks")
    assert done.stderr.count("\n") == 1
    busy = int(done.stdout)
    assert counts() == {"work": 100, "busy": busy, "around forks": 1, "child": 200}
    assert finished() == [True] * 21


def test_handlers_of_quick_exit_are_recorded():
    profile(PROGRAM, "quick_exit", status=4)
    assert counts() == {"work": 101}


def test_exec_that_fails_and_then_succeeds():
    profile(PROGRAM, "exec")
    assert counts() == {"work": 200, "around failures": 1, "after failed exec": 5}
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
def test_all_is_saved_and_the_program_ends_as_it_would(how, status):
    run(PROGRAM, how, status=status)
    said = profile("--flush-interval", "1h", PROGRAM, how, status=status).stderr
    assert (counts(), finished()) == ({"work": 100}, [True])
    assert ("was killed by SIG" in said) == (status < 0)


def test_a_crash_saves_the_ring():
    profile("--ring", "1M", PROGRAM, "abort", status=-signal.SIGABRT)
    assert counts() == {"work": 100}


@pytest.mark.parametrize("how", ["wait", "reraise"])
@pytest.mark.parametrize("target", ["gpuprof", "program", "group"])
def test_sigterm(how, target):
    process, pid = start("--flush-interval", "1h", PROGRAM, how, start_new_session=True)
    os.kill(
        {"gpuprof": process.pid, "program": pid, "group": -process.pid}[target],
        signal.SIGTERM,
    )
    process.communicate(timeout=60)
    assert process.returncode == -signal.SIGTERM
    assert (counts(), finished()) == ({"work": 100}, [True])


def test_a_signal_to_the_group_arrives_once():
    process, pid = start(PROGRAM, "count-signals", start_new_session=True)
    # Signals of this kind queue up, and the last shows that gpuprof is through.
    os.killpg(process.pid, signal.SIGRTMIN)
    os.kill(process.pid, signal.SIGRTMIN + 1)
    process.wait(timeout=60)
    process.communicate()
    assert process.returncode == 1


def test_a_signal_from_the_program_to_its_parent_goes_to_gpuprofs():
    wait = "until [ -e seen ]; do sleep 0.01; done"
    script = f'trap "echo ready; touch seen" USR1; "$@" & {wait}; wait $!; echo $?'
    program = ["sh", "-c", f"kill -USR1 $PPID; {wait}"]
    assert run("sh", "-c", script, "-", *RUN, *program).stdout == "ready\n0\n"


def test_gpuprof_stops_and_goes_on_with_the_program():
    def as_a_job():
        os.setpgrp()
        signal.signal(signal.SIGTSTP, signal.SIG_DFL)

    process, pid = start(PROGRAM, "obey", preexec_fn=as_a_job)
    process.send_signal(signal.SIGTSTP)
    assert os.WSTOPSIG(os.waitpid(process.pid, os.WUNTRACED)[1]) == signal.SIGTSTP
    assert "(stopped)" in Path(f"/proc/{pid}/status").read_text()
    os.kill(process.pid, signal.SIGCONT)
    assert process.communicate(b"again\n", timeout=60)[0] == b"again\n"


def test_a_pipe_ends_when_the_program_closes_it():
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
def test_python_keeps_its_keyboard_interrupt():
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
    assert counts() == {"training": 1}


def check_job(said, ranks=3):
    assert said.count("Scopes\n  Count") == 1
    assert f"wrote {ranks} traces; for more, run: gpuprof stats run.gpuprof" in said
    assert "warning" not in said
    assert [row["rank"] for row in report("overview", "run.gpuprof")] == list(range(ranks))
    assert counts() == {"work": 100 * ranks}


@pytest.mark.mpi
@unsanitized
def test_around_mpirun():
    check_job(profile(*MPIRUN, PROGRAM).stderr)


@pytest.mark.mpi
@unsanitized
def test_inside_mpirun():
    check_job(run(*MPIRUN, *RUN, PROGRAM).stderr)


def test_open_mpi_is_told_to_pass_the_variables_to_other_hosts():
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
def test_open_mpi_with_a_list_of_variables_in_a_parameter_file(where, delimiter):
    file = Path(".openmpi/mca-params.conf").resolve()
    file.parent.mkdir()
    file.write_text(
        f"mca_base_env_list = FIRST=a:b{delimiter}SECOND=2\n"
        f"mca_base_env_list_delimiter = {delimiter}\n"
    )
    env = {"HOME": os.getcwd()} if where == "home" else {}
    flags = [] if env else ["--mca", "mca_base_param_files", file]
    script = f'echo "$FIRST $SECOND $OMPI_MCA_mca_base_env_list"; exec {PROGRAM}'
    done = profile(*MPIRUN, *flags, "sh", "-c", script, env=env)
    assert done.stdout.count(f"a:b 2 FIRST=a:b{delimiter}SECOND=2{delimiter}GPUPROF_") == 3
    check_job(done.stderr)


LAUNCHERS = {
    "srun": "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_NTASKS=3 SLURM_PROCID",
    "torchrun": "WORLD_SIZE=3 LOCAL_WORLD_SIZE=3 RANK",
    "mpich": "PMI_SIZE=3 MPI_LOCALNRANKS=3 PMI_RANK",
}


def launch(variables, ranks="0 1 2"):
    """A command that starts ranks with a launcher's variables."""
    return ["sh", "-c", f'for i in {ranks}; do {variables}=$i "$@" & done; wait', "-"]


@pytest.mark.parametrize("launcher", LAUNCHERS)
@pytest.mark.parametrize("inside", [True, False])
def test_other_launchers(launcher, inside):
    ranks = launch(LAUNCHERS[launcher])
    check_job(run(*(ranks + RUN if inside else RUN + ranks), PROGRAM).stderr)


def test_ranks_that_cannot_know_each_other_say_so():
    said = run(*launch("PMI_SIZE=3 PMI_RANK"), *RUN, PROGRAM).stderr
    assert said.count("this is rank 0 alone") == 1
    assert "warning" not in said
    assert counts() == {"work": 300}


def test_in_a_batch_script_the_shells_own_rank_means_nothing():
    env = {"SLURM_JOB_ID": "7", "SLURM_NTASKS": "3", "SLURM_PROCID": "0"}
    check_job(profile(*launch(LAUNCHERS["srun"]), PROGRAM, env=env).stderr)


def test_two_programs_in_one_launch_stay_apart():
    twice = ["sh", "-c", '"$@" steps && "$@"', "-", *RUN, PROGRAM]
    said = run(*launch(LAUNCHERS["srun"]), *twice).stderr
    first, second = re.findall(r"wrote 3 traces; for more, run: gpuprof stats (.*)", said)
    assert column(by_name("scopes", first), "count")["step"] == 60
    assert column(by_name("scopes", *second.split()), "count") == {"work": 300}


@pytest.mark.parametrize("inside", [True, False])
def test_a_smaller_job_that_overwrites_is_not_mixed_with_the_last(inside):
    for step, ranks in enumerate(["0 1 2 3", "0 1"]):
        size = len(ranks.split())
        job = launch(f"SLURM_STEP_ID={step} SLURM_NTASKS={size} SLURM_PROCID", ranks)
        run(*([*job, *RUN, "-f"] if inside else [*RUN, "-f", *job]), PROGRAM)
    assert counts() == {"work": 200}
    assert len(files()) == 2


def test_an_incident_opens_alone_and_a_misspelt_trigger_is_named():
    flags = ["--ring=1M", "--snapshot-on=slow>20ms,slwo>20ms"]
    program = [BIN / "phases", "slow=100", "after=1500"]
    said = gpuprof("run", "-o", "why", *flags, *program, env=simulator()).stderr
    assert re.findall(r'snapshot_on names "(\w+)"', said) == ["slwo"]
    incident = min(Path("why").iterdir(), key=lambda path: len(path.name))
    (alone,) = report("overview", incident)
    (both,) = report("overview", "why")
    assert both["snapshot_reason"] == alone["snapshot_reason"] + "; the program ended"


def test_two_runs_without_ranks_have_no_straggler():
    for ms in (1, 60):
        steps = ["step", f"work={ms}"] * 3
        gpuprof("run", "-q", "-o", "runs", BIN / "phases", *steps, env=simulator())
    assert "straggler" not in findings("runs")
