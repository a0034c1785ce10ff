"""The training loop that the detector and the classifier share."""

import os
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import click
import cv2
import torch
from torch import Tensor, nn

from flawline.cli.progress import progress_bar
from flawline.errors import InputError
from flawline_tools.networks.architecture import Convolution

AnyBatch = TypeVar("AnyBatch")

_WARM_UP_SHARE, _LONGEST_WARM_UP = 0.02, 300
_MOST_THREADS = 8  # layers this small gain nothing from more


@dataclass(frozen=True)
class Schedule:
    steps: int
    learning_rate: float
    weight_decay: float
    title: str = "Training"
    as_exported_share: float = 0.15  # of the steps, at the end: with integer weights and fixed normalisation

    def rate_at(self, step: int) -> float:
        """A quick rise, a level stretch, and a straight fall."""
        share = (step + 1) / self.steps
        rise = (step + 1) / min(_WARM_UP_SHARE * self.steps, _LONGEST_WARM_UP)
        return self.learning_rate * min(rise, 1, 1.5 * (1 - share) + 0.01)


def fit(
    network: nn.Module, next_batch: Callable[[], AnyBatch], loss_of: Callable[[AnyBatch], Tensor], schedule: Schedule
) -> None:
    """One thread prepares the next batch while the others learn from this one."""
    torch.set_num_threads(max(min(torch.get_num_threads(), (os.cpu_count() or 1) - 1, _MOST_THREADS), 1))
    cv2.setNumThreads(1)
    optimisers = _optimisers(network, schedule.weight_decay)
    half_precision = torch.cpu._is_avx512_bf16_supported()  # anywhere else it is emulated, and slower
    network.train()
    with ThreadPoolExecutor(1) as cutter:
        coming = cutter.submit(next_batch)
        for step in _with_progress(schedule.steps, schedule.title):
            batch, coming = coming.result(), cutter.submit(next_batch)
            if step == int(schedule.steps * (1 - schedule.as_exported_share)):
                _as_exported(network)
            with torch.autocast("cpu", torch.bfloat16, enabled=half_precision):
                loss = loss_of(batch)
            if not loss.isfinite():
                raise InputError("Training went astray on these pictures. Check their labels, or try another --seed.")
            loss.backward()
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = schedule.rate_at(step)
                optimiser.step()
                optimiser.zero_grad()
    network.eval()


def _as_exported(network: nn.Module) -> None:
    for module in network.modules():
        if isinstance(module, Convolution):
            module.rounded = True
        elif isinstance(module, nn.BatchNorm2d):
            module.eval()


def _with_progress(steps: int, title: str) -> Iterable[int]:
    """A bar on a terminal; in a log, a line for each tenth."""
    start_s = time.monotonic()
    with progress_bar() as progress:
        for step in progress.track(range(steps), description=title):
            yield step
            if progress.disable and steps >= 100 and (step + 1) % (steps // 10) == 0 and step + 1 < steps:
                left_s = (time.monotonic() - start_s) * (steps - step - 1) / (step + 1)
                click.echo(f"{title}: {(step + 1) / steps:.0%} done, about {left_s / 60:.1f} minutes left.", err=True)


def _optimisers(network: nn.Module, weight_decay: float) -> list[torch.optim.Optimizer]:
    hidden = [m.weight for m in network.modules() if isinstance(m, nn.Conv2d) and m.bias is None]
    others = [weights for weights in network.parameters() if all(weights is not each for each in hidden)]
    return [_Muon(hidden, {"weight_decay": weight_decay}), torch.optim.AdamW(others, weight_decay=0.0, fused=True)]


class _Muon(torch.optim.Optimizer):
    """Momentum whose steps are made orthogonal (Jordan et al., 2024); torch's own takes no convolutions."""

    @torch.no_grad()
    def step(self) -> None:
        group = self.param_groups[0]
        for weights in group["params"]:
            momentum = self.state[weights].setdefault("momentum", torch.zeros_like(weights)).lerp_(weights.grad, 0.1)
            direction = weights.grad.lerp_(momentum, 0.9).permute(0, 2, 3, 1)
            step = _orthogonal(direction.flatten(1))
            weights.mul_(1 - group["lr"] * group["weight_decay"])
            size = 0.2 * max(step.shape) ** 0.5  # as large as Adam's steps, so that one learning rate serves both
            weights.permute(0, 2, 3, 1).sub_(step.reshape(direction.shape), alpha=group["lr"] * size)


def _orthogonal(matrix: Tensor) -> Tensor:
    """Newton-Schulz steps, which bring every singular value near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-9)
    # The steps only ever multiply from the left, so they are gathered on the small square side.
    gram, gathered = matrix @ matrix.T, torch.eye(len(matrix))
    for _ in range(4):
        factor = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        factor.diagonal().add_(3.4445)
        gram, gathered = factor @ gram @ factor, factor @ gathered
    return gathered @ matrix
