"""Burgers' residual as it is usually written in PyTorch, by autograd; on a GPU if there is one."""

from itertools import pairwise
from math import pi
from typing import Any

import torch

from experiments.harness import machine
from experiments.harness.timing import median_ms

NU = 0.003 / pi
CHUNK = 2**18  # candidates whose graph is held at once


def times(
    networks: dict[str, dict[str, int]], candidates: int, points: int, steps: int, repeats: int
) -> dict[str, Any]:
    """Scoring by each network, and an Adam step of the one called "paper"."""
    cuda = torch.cuda.is_available()
    torch.set_default_device("cuda" if cuda else "cpu")
    torch.set_default_dtype(torch.float64)
    scoring = {
        name: _scoring_ms(_network(**sizes), candidates, repeats)
        for name, sizes in networks.items()
    }
    device = f"{torch.cuda.device_count()} x {torch.cuda.get_device_name()} with " if cuda else ""
    return {
        **{f"{name}_scoring_ms": milliseconds for name, milliseconds in scoring.items()},
        "adam_ms": _adam_ms(_network(**networks["paper"]), points, steps, repeats),
        "hardware": device + machine.hardware(),
    }


def _scoring_ms(network: Any, candidates: int, repeats: int) -> float:
    chunks = _points(candidates).split(CHUNK)

    def score() -> None:
        scores = [_residual(network, chunk, training=False).detach().abs() for chunk in chunks]
        scores[-1][0].item()  # waits for the device

    return median_ms(score, repeats)


def _adam_ms(network: Any, count: int, steps: int, repeats: int) -> float:
    points, adam = _points(count), torch.optim.Adam(network.parameters(), 1e-3, fused=True)

    def train() -> None:
        for _ in range(steps):
            adam.zero_grad()
            loss = _residual(network, points, training=True).square().mean()
            loss.backward(inputs=list(network.parameters()))
            adam.step()
        loss.item()  # waits for the device

    return median_ms(train, repeats) / steps


def _network(width: int, depth: int) -> Any:
    layers = []
    for sizes in pairwise([2, *[width] * depth, 1]):
        layers += [torch.nn.Linear(*sizes), torch.nn.Tanh()]
    return torch.nn.Sequential(*layers[:-1])


def _points(count: int) -> Any:
    return torch.stack([2 * torch.rand(count) - 1, torch.rand(count)], dim=1)


def _residual(network: Any, points: Any, training: bool) -> Any:
    x, t = (column.detach().requires_grad_() for column in points.T)
    u = -torch.sin(pi * x) + t * (1 - x**2) * network(torch.stack([x, 2 * t - 1], dim=1))[:, 0]
    u_x, u_t = torch.autograd.grad(u.sum(), (x, t), create_graph=True)
    (u_xx,) = torch.autograd.grad(u_x.sum(), x, create_graph=training)
    return u_t + u * u_x - NU * u_xx
