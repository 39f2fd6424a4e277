"""Profiles a PyTorch job, with one line before its loop:

    gpuprof.torch.start("traces", wait=5, warmup=1, active=10)

or around the loop, as `with gpuprof.torch.profile(...) as p:`.

The example skips 5 training steps, warms up for 1, records 10, and then repeats that cycle.
"""

from ._profile import Profile, profile, start

__all__ = ["Profile", "profile", "start"]
