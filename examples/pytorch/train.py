"""Trains a model of bridged ops in two processes, and compares it with one process's.

opsmith build examples/pytorch/ops.yaml -o build/gated
python examples/pytorch/train.py build/gated/libgated.so
"""

import argparse
import os
import tempfile
from pathlib import Path

import torch
import torch.distributed as distributed
from torch import nn
from torch.nn.parallel import DistributedDataParallel

import opsmith

PROCESSES = 2
STEPS = 40
BATCH, WIDTH, HIDDEN = 64, 16, 32


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.w_gate = nn.Parameter(torch.randn(HIDDEN, WIDTH) / WIDTH**0.5)
        self.w_up = nn.Parameter(torch.randn(HIDDEN, WIDTH) / WIDTH**0.5)
        self.w_down = nn.Parameter(torch.randn(WIDTH, HIDDEN) / HIDDEN**0.5)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + torch.ops.gated.feed_forward(x, self.w_gate, self.w_up, self.w_down)


def train(library: Path, rank: int = 0, processes: int = 1) -> tuple[nn.Module, list[float]]:
    """Each process takes its share of the same batch. Gives the model and this share's losses."""
    opsmith.torch.register(opsmith.load_library(library))
    torch.manual_seed(0)
    model = nn.Sequential(Block(), Block(), nn.Linear(WIDTH, 1))
    inputs = torch.randn(BATCH, WIDTH)
    targets = inputs[:, :1] * inputs[:, 1:2]

    # It averages the gradients over the processes during backward.
    wrapped = DistributedDataParallel(model) if processes > 1 else model
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    losses = []
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(wrapped(inputs[rank::processes]), targets[rank::processes])
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return model, losses


def worker(rank: int, library: Path, folder: Path) -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"  # both processes are on this machine
    meeting_place = (folder / "store").as_uri()
    distributed.init_process_group("gloo", meeting_place, rank=rank, world_size=PROCESSES)
    model, _ = train(library, rank, PROCESSES)
    torch.save(model.state_dict(), folder / f"{rank}.pt")
    distributed.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("library", type=Path, help="the path of libgated.so")
    library = parser.parse_args().library

    model, losses = train(library)
    print(f"One process: the loss falls from {losses[0]:.4f} to {losses[-1]:.4f}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        torch.multiprocessing.spawn(worker, (library, folder), PROCESSES)
        for rank in range(PROCESSES):
            theirs = torch.load(folder / f"{rank}.pt")
            gap = max((theirs[key] - ours).abs().max() for key, ours in model.state_dict().items())
            print(f"Process {rank} of {PROCESSES}: its weights differ by at most {gap:.1e}")


if __name__ == "__main__":
    main()
