"""A training script that does not use gpuprof. Its GPU waits while prepare() runs."""

from __future__ import annotations

import time

import torch
from timing import print_result

STEPS = 30


def prepare() -> None:
    time.sleep(0.03)


model = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.ReLU()).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
inputs = torch.ones(64, 256, device="cuda")
for _ in range(STEPS):
    model(inputs).sum().backward()
    prepare()
    optimizer.step()
print_result(steps=STEPS)
