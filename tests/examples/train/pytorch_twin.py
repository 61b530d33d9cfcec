"""The example's training in PyTorch, from the example's own first weights.

It prints the first 20 losses, which pytorch_losses.txt keeps. It needs torch and safetensors.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import numpy.typing as npt
import torch
from safetensors.torch import load_file
from torch.nn import functional

BATCH = 64
SIDE = 28
DIRECTIONS = 10

Words = npt.NDArray[np.uint64]
Step = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


def words(counter: int, count: int) -> Words:
    """An even number of words from Philox 4x32-10 with the key 0."""
    half, mask = np.uint64(32), np.uint64(0xFFFFFFFF)
    a = np.arange(count // 2, dtype=np.uint64)
    b, c, d = np.zeros_like(a), np.full_like(a, counter), np.zeros_like(a)
    for turn in range(10):
        first, second = np.uint64(0xD2511F53) * a, np.uint64(0xCD9E8D57) * c
        a = (second >> half) ^ b ^ np.uint64(turn * 0x9E3779B9 % 2**32)
        c = (first >> half) ^ d ^ np.uint64(turn * 0xBB67AE85 % 2**32)
        b, d = second & mask, first & mask
    return np.stack([a | b << half, c | d << half], axis=1).ravel()


def stripes(step: int) -> tuple[torch.Tensor, torch.Tensor]:
    labels = (words(3 * step, BATCH) % DIRECTIONS).astype(np.int64)
    phases = 2 * np.pi * (words(3 * step + 1, BATCH) >> np.uint64(40)) / 2**24

    fractions = words(3 * step + 2, BATCH * SIDE * SIDE) / 2.0**64
    radius = np.sqrt(-2 * np.log(1 - fractions[0::2]))
    turn = 2 * np.pi * (fractions[1::2] - 1 / 8)
    noise = np.stack([radius * np.cos(turn), radius * np.sin(turn)], axis=1)

    angles = labels.reshape(-1, 1, 1, 1) * np.pi / DIRECTIONS
    columns = 0.8 * np.arange(SIDE)
    along = columns * np.cos(angles) + columns[:, None] * np.sin(angles)
    images = np.sin(along + phases.reshape(-1, 1, 1, 1)) + noise.reshape(along.shape)
    return torch.tensor(images, dtype=torch.float32), torch.tensor(labels)


def training_step(example: Path) -> Step:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "first.safetensors"
        command = [str(example), "--steps=0", f"--checkpoint={file}"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        weights = {
            name.removeprefix("network."): tensor.clone().requires_grad_()
            for name, tensor in load_file(file).items()
            if name.startswith("network.")
        }
    optimizer = torch.optim.SGD(weights.values(), lr=0.002, momentum=0.9)

    def step(x: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        for block in ("block1", "block2"):
            x = functional.conv2d(
                x, weights[f"{block}.weight"], weights[f"{block}.bias"], padding=1
            )
            x = functional.max_pool2d(functional.relu(x), 2)
        scores = torch.addmm(weights["head.bias"], x.flatten(1), weights["head.weight"])
        loss = functional.cross_entropy(scores, labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss

    return step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("example", type=Path, help="the program example_train")
    arguments = parser.parse_args()

    step = training_step(arguments.example)
    print(f"# From pytorch_twin.py, with PyTorch {torch.__version__.split('+')[0]} on the CPU.")
    for number in range(1, 21):
        print(f"{step(*stripes(number)).item():.7f}")


if __name__ == "__main__":
    main()
