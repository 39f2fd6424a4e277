"""The Triton kernel that frameworks.py launches. It adds 1 to each of 1024 values.

Triton resolves a kernel's names among its module's globals, so the imports must be at the
top level of a separate module.
"""

import triton
import triton.language as tl


@triton.jit
def add_one(values):
    pointers = values + tl.arange(0, 1024)
    tl.store(pointers, tl.load(pointers) + 1)
