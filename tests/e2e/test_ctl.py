"""Tests `gpuprof ctl` against a running program.

The program is tests/programs/server.cc, and the expected scopes follow from its source.

RING turns on the control socket, and records into a ring buffer: a trace in memory that
keeps only the newest events. A snapshot saves that buffer as a file. Server("start")
begins recording at once. Its command "hang" leaves a worker thread inside two scopes,
"fork" leaves a child that outlives it, and "close-all" closes all descriptors above
stderr. Any other command is recorded as a scope.
"""

import json
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
from conftest import BIN, by_name, column, gpuprof, report, wait_until

RING = {"GPUPROF_CONTROL": "on", "GPUPROF_RING": "1M", "GPUPROF_OUTPUT": "run.gpuprof"}


def address_of(pid):
    """Returns the abstract Unix socket address on which process `pid` listens."""
    return f"\0gpuprof.{os.stat('/proc/self/ns/pid').st_ino}.{pid}"


class Server:
    """A running tests/programs/server.cc, which executes commands from its stdin."""

    def __init__(self, *arguments, **env):
        self.process = subprocess.Popen(
            [BIN / "server", *arguments],
            env={**os.environ, **env},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.pid = self.process.pid
        assert self.process.stdout.readline() == "ready\n"

    def do(self, line):
        """Sends a command, and waits until the server has executed it."""
        print(line, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "done\n"

    def ctl(self, *arguments, **options):
        """Runs `gpuprof ctl` on the server, and returns the CompletedProcess."""
        return gpuprof("ctl", self.pid, *arguments, **options)

    def status(self):
        return json.loads(self.ctl("status", "--format", "json").stdout)

    def connect(self):
        client = socket.socket(socket.AF_UNIX)
        client.settimeout(60)
        client.connect(address_of(self.pid))
        return client

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.process.stdin.close()
        assert self.process.wait(timeout=60) == 0


def test_status_shows_the_open_scopes_of_every_thread():
    with Server("start", **RING) as server:
        server.do("request")
        before = time.monotonic_ns()
        server.do("hang")
        time.sleep(0.05)
        status = server.status()
        waited = time.monotonic_ns() - before
        shown = server.ctl("status").stdout
    (process,) = status["process"]
    assert (process["pid"], process["recording"]) == (server.pid, True)
    assert (process["ring_bytes"], process["dropped_scopes"]) == (2**20, 0)
    assert process["dropped_gpu_records"] is None
    rows = status["threads"]
    assert [(row["thread"], row["kind"], row["depth"], row["name"]) for row in rows] == [
        ("main", None, None, None),
        ("worker", "scope", 0, "outer"),
        ("worker", "scope", 1, "\x1b[2Jinner"),
        (None, "range", None, "in flight"),
    ]
    assert all(49e6 < row["open_ns"] < waited for row in rows[1:])
    assert "\\x1b[2Jinner" in shown
    assert not any(Path().iterdir())


def test_status_shows_every_kind_of_dropped_event():
    """The test itself answers `gpuprof ctl`, with each count equal to its field number.

    The reply is a hand-encoded message of proto/control.proto. `fields` has the field
    numbers of the message Losses, which counts dropped events.
    """
    fields = {"scopes": 1, "marks": 3, "exchanges": 9, "stack_samples": 10, "os_calls": 11}
    fields["gpu_records"] = 4
    # A protobuf key is field number << 3 | wire type, with 0 for a varint and 2 for a
    # length-delimited value. The reply's fields are process (7), losses (9) and sources
    # (10).
    losses = bytes(byte for number in fields.values() for byte in (number << 3, number))
    # An active OpenCL source.
    opencl = bytes([1 << 3 | 2, 6]) + b"opencl" + bytes([2 << 3, 1])
    reply = bytes([7 << 3 | 2, 0, 9 << 3 | 2, len(losses)]) + losses
    reply += bytes([10 << 3 | 2, len(opencl)]) + opencl
    with socket.socket(socket.AF_UNIX) as server:
        server.settimeout(60)
        server.bind(address_of(os.getpid()))
        server.listen()
        command = [BIN / "gpuprof", "ctl", str(os.getpid()), "status", "-f", "json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as ctl:
            with server.accept()[0] as client:
                while client.recv(100):
                    pass
                client.sendall(reply)
            (process,) = json.load(ctl.stdout)["process"]
    assert {kind: process[f"dropped_{kind}"] for kind in fields} == fields


def test_snapshot_is_readable_when_the_command_returns(monkeypatch):
    with Server("start", **RING) as server:
        server.do("request")
        assert server.ctl("snapshot").stdout == f"{Path('run.gpuprof').resolve()}\n"
        assert column(by_name("scopes", "run.gpuprof"), "count") == {"request": 1}
        assert "ctl" in report("overview", "run.gpuprof")[0]["snapshot_reason"]

        Path("100% mine").mkdir()
        monkeypatch.chdir("100% mine")
        server.do("request")
        server.ctl("snapshot", "-o", "second.gpuprof")
        assert by_name("scopes", "second.gpuprof")["request"]["count"] == 2
        refused = server.ctl("snapshot", "-o", "no/folder.gpuprof", status=1)
        assert "No such file" in refused.stderr
        assert server.status()["process"][0]["snapshots"] == 2


def test_snapshot_path_can_start_with_a_variable_of_the_target_process():
    with Server("start", SCRATCH=str(Path("scratch").resolve()), **RING) as server:
        stdout = server.ctl("snapshot", "-o", "%q{SCRATCH}/now.gpuprof").stdout
    assert stdout == f"{Path('scratch/now.gpuprof').resolve()}\n"


def test_ctl_starts_and_stops_a_program_that_never_calls_start():
    with Server(GPUPROF_CONTROL="on", GPUPROF_OUTPUT="run.gpuprof") as server:
        assert not server.status()["process"][0]["recording"]
        assert "before any start" in server.ctl("snapshot", status=1).stderr
        for _ in range(2):
            server.do("unrecorded")
            server.ctl("start")
            server.ctl("start")
            server.do("recorded")
            server.ctl("stop")
            assert report("overview", "run.gpuprof")[0]["finished"]
    assert column(by_name("scopes", "run.gpuprof"), "count") == {"recorded": 2}


def test_each_ctl_error_names_its_cause():
    with Server("start") as server:
        assert "GPUPROF_CONTROL=on" in server.ctl("status", status=1).stderr
        assert "dance" in server.ctl("dance", status=2).stderr
        assert "only a snapshot" in server.ctl("stop", "-o", "x", status=2).stderr
    assert "does not exist" in server.ctl("status", status=1).stderr
    with Server(GPUPROF_CONTROL="on", GPUPROF_OUTPUT="no/x.gpuprof") as server:
        assert "No such file" in server.ctl("start", status=1).stderr
    with Server(GPUPROF_CONTROL="on", GPUPROF_RING="lots") as server:
        assert 'GPUPROF_RING is "lots"' in server.ctl("start", status=1).stderr


def test_timed_out_request_is_not_executed_later():
    with Server("start", **RING) as server:
        os.kill(server.pid, signal.SIGSTOP)
        os.waitpid(server.pid, os.WUNTRACED)
        late = server.ctl("stop", "--timeout", "100ms", status=1)
        os.kill(server.pid, signal.SIGCONT)
        assert "did not answer in time" in late.stderr
        assert server.status()["process"][0]["recording"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_request_from_another_user_is_rejected():
    with Server("start", **RING) as server:
        child = os.fork()
        if child == 0:
            answered = True
            try:
                os.setuid(65534)
                with server.connect() as client:
                    try:
                        client.sendall(b"stop")
                        client.shutdown(socket.SHUT_WR)
                        answered = client.recv(1) != b""
                    except (BrokenPipeError, ConnectionResetError):
                        answered = False
            finally:
                os._exit(answered)
        assert os.waitpid(child, 0)[1] == 0
        assert server.status()["process"][0]["recording"]


@pytest.mark.slow
def test_malformed_and_silent_clients_do_not_break_the_server():
    with Server("start", **RING) as server:
        for request in [b"", b"\xff\0dance", b"x" * 20000]:
            with server.connect() as client:
                client.sendall(request)
        with server.connect() as client:
            client.sendall(b"dance")
            client.shutdown(socket.SHUT_WR)
            assert b"does not know the request" in client.recv(1000)
        with server.connect():  # This client sends nothing and stays connected.
            assert server.status()["process"][0]["recording"]


def test_socket_is_reopened_after_the_program_closes_all_descriptors():
    with Server("start", **RING) as server:
        server.do("close-all")
        command = [BIN / "gpuprof", "ctl", str(server.pid), "status"]
        wait_until(lambda: subprocess.run(command, capture_output=True).returncode == 0)


def test_forked_child_closes_the_inherited_socket():
    with Server("start", **RING) as server:
        server.do("fork")
    deadline = time.monotonic() + 4
    while time.monotonic() < deadline:
        try:
            server.connect().close()
        except ConnectionRefusedError:
            return
    pytest.fail("the child still holds the socket")
