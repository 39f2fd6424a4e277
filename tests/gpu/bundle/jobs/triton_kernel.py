"""Triton looks a kernel's names up in its module, so this has one to itself."""

import triton
import triton.language as tl


@triton.jit
def add_one(values):
    places = values + tl.arange(0, 1024)
    tl.store(places, tl.load(places) + 1)
