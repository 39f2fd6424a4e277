"""Trains a small network under gpuprof, on a GPU if there is one, alone or with torchrun.

python torch_training.py --load-ms 5 && gpuprof advise training.gpuprof
"""

from __future__ import annotations

import argparse
import os
import time

import gpuprof
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

BATCH = 8


class Noise(Dataset[tuple[torch.Tensor, int]]):
    """Random images, each of which takes `load_ms` milliseconds to load."""

    def __init__(self, size: int, load_ms: float) -> None:
        self.size = size
        self.load_ms = load_ms

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        time.sleep(self.load_ms / 1000)
        return torch.randn(3, 32, 32), index % 10


class Net(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.convolve = nn.Conv2d(3, 16, 3)
        self.relu = nn.ReLU(inplace=True)
        self.classify = nn.Linear(16 * 30 * 30, 10)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        scores: torch.Tensor = self.classify(self.relu(self.convolve(images)).flatten(1))
        return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--load-ms", type=float, default=0, help="the time for a sample")
    parser.add_argument("--workers", type=int, default=2, help="processes that load")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    arguments = parser.parse_args()
    device = arguments.device
    if device == "cuda":
        torch.cuda.set_device(
            int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count()
        )

    model: nn.Module = Net().to(device)
    if "RANK" in os.environ:
        torch.distributed.init_process_group("gloo")
        model = nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    samples = Noise(20 * BATCH, arguments.load_ms)
    loader = DataLoader(samples, BATCH, num_workers=arguments.workers)

    # As in torch.profiler's schedule: skip 3 steps, warm up for 2, and record 10.
    gpuprof.torch.start("training.gpuprof", wait=3, warmup=2, active=10, repeat=1)
    for images, labels in loader:
        loss = nn.functional.cross_entropy(model(images.to(device)), labels.to(device))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        gpuprof.counter("loss", loss.detach())

    if "RANK" in os.environ:
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
