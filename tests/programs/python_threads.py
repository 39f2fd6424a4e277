"""A Python program whose stacks are known. It does not use gpuprof's API.

Usage: python_threads.py split | hang | gil. Tests find a line by the comment at its end.
"""

import ctypes
import sys
import threading
import time
import zlib


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(2000):
            pass


def three():
    spin(0.03)  # three


def one():
    spin(0.01)  # one


def compress(data):
    return zlib.compress(data)  # compress


def split():
    for _ in range(40):
        three()
        one()
    # Here native and Python frames alternate.
    data = b"".join(str(n * n).encode() for n in range(200_000))
    sorted([data] * 3, key=compress)


class Größe:
    def wait(self):
        yield from self.sleep()

    def sleep(self):
        print("ready", flush=True)
        yield time.sleep(
            600,
        )


def hang():
    threading.Thread(target=threading.Event().wait, daemon=True).start()
    list(Größe().wait())


def hold():
    while True:
        ctypes.PyDLL(None).usleep(100_000)  # hold


def gil():
    time.sleep(0.5)  # alone
    threading.Thread(target=hold, daemon=True).start()
    for _ in range(10):
        time.sleep(0.02)  # contended


globals()[sys.argv[1]]()
