"""Train a torch network on exactly a `Problem`'s weight-decay objective, as well as the budget allows.

Everything is float64 on one thread. The clock covers the optimiser's steps alone: not torch's start-up,
the search for a learning rate, or the measuring of the training curve.
"""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed

from ..core.network import Network
from ..core.problem import Problem
from ..core.validation import Floats
from ..exchange.backend import torch

_RATE_STEP = math.sqrt(10)
_FIRST_RATES = {"sgd": 0.1, "adam": 0.03}  # where the search starts
_MOST_TRIALS = 40
_RETREATS = 3
_WARM_UP = 0.05  # the share of the steps over which the learning rate rises
_LINE_SEARCH = 25  # evaluations; torch's own limit
_BLOW_UP = 10  # a run has diverged if it ends this many times above where it began

_log = logging.getLogger("convexrelu")


@dataclass(frozen=True)
class Recipe:
    """One run. `steps` counts gradient evaluations; `batch_size` is for SGD, as the others see every row."""

    optimizer: str
    width: int
    seed: int
    steps: int
    batch_size: int = 32
    learning_rate: float = 1.0


class Run(NamedTuple):
    """The final network, None if the run diverged, and its curve: rows of (step, seconds, objective)."""

    network: Network | None
    curve: Floats

    @property
    def objective(self) -> float:
        return math.inf if self.network is None else float(self.curve[-1, 2])


class Trainee:
    """A network's tensors and its loss. Randomness comes from the seed, never from torch's global stream."""

    def __init__(self, problem: Problem, width: int, seed: int) -> None:
        self.problem, self.random = problem, np.random.default_rng(seed)
        settings, d, c = problem.settings, problem.X.shape[1], problem.n_outputs
        # Zero-weight rows would only dilute the batches.
        kept = problem.weights > 0
        self.rows = tuple(torch.from_numpy(part[kept]) for part in (problem.X, problem.Y, problem.weights))
        initial = {  # as torch.nn.Linear draws them
            "hidden": self.random.uniform(-1, 1, (width, d)) / math.sqrt(d),
            "bias": self.random.uniform(-1, 1, width) / math.sqrt(d),
            "output": self.random.uniform(-1, 1, (width, c)) / math.sqrt(width),
        }
        if not settings.bias:
            del initial["bias"]
        if settings.intercept:
            initial["intercept"] = np.zeros(c)
        if settings.skip:
            initial["linear"] = np.zeros((d, c))
        free = {"bias": settings.free_biases, "intercept": settings.intercept == "free", "linear": True}
        self.weights = {name: torch.from_numpy(value).requires_grad_() for name, value in initial.items()}
        self.decayed = [value for name, value in self.weights.items() if not free.get(name)]
        self.free = [value for name, value in self.weights.items() if free.get(name)]

    def loss(self, X: Any, y: Any, shares: Any) -> Any:
        weights = self.weights
        inner = torch.nn.functional.linear(X, weights["hidden"], weights.get("bias"))
        fitted = inner.relu_() @ weights["output"]
        if "intercept" in weights:
            fitted = fitted + weights["intercept"]
        if "linear" in weights:
            fitted = fitted + X @ weights["linear"]
        return shares @ self.problem.loss.in_torch(torch, fitted, y)

    def batches(self, size: int) -> Iterator[tuple[Any, ...]]:
        """Reshuffled batches of equal size, weighted so that each one's loss is unbiased."""
        X, y, shares = self.rows
        n = len(y)
        while size >= n:
            yield self.rows
        while True:
            order = torch.from_numpy(self.random.permutation(n)[: n - n % size])
            parts = X[order], y[order], shares[order] * (n / size)
            yield from zip(*(part.split(size) for part in parts), strict=True)

    def measure(self) -> tuple[Network | None, float]:
        """The network as it stands and its objective, which `Problem` computes and torch does not."""
        arrays: dict[str, Any] = {name: value.detach().numpy() for name, value in self.weights.items()}
        if not all(np.isfinite(array).all() for array in arrays.values()):
            return None, math.inf
        network = Network(**{"bias": np.zeros(len(arrays["hidden"])), **arrays})
        with np.errstate(all="ignore"):
            objective = self.problem.objective(network)
        return (network, objective) if math.isfinite(objective) else (None, math.inf)


class FirstOrder:
    """SGD with momentum, or Adam. The learning rate rises briefly, then falls to 0 along a cosine."""

    finished = False

    def __init__(self, trainee: Trainee, recipe: Recipe) -> None:
        self.trainee, self.recipe, self.steps = trainee, recipe, 0
        # torch adds weight_decay · w to the gradient, which is the gradient of (λ/2) w².
        groups: Any = [
            {"params": trainee.decayed, "weight_decay": trainee.problem.lam},
            {"params": trainee.free},
        ]
        self.optimizer: torch.optim.Optimizer
        if recipe.optimizer == "sgd":
            self.optimizer = torch.optim.SGD(groups, momentum=0.9, fused=True)
            self.batches = trainee.batches(recipe.batch_size)
        else:
            self.optimizer = torch.optim.Adam(groups, fused=True)
            self.batches = trainee.batches(len(trainee.problem.y))

    def advance(self, until: int) -> None:
        for step in range(self.steps, until):
            rise = min(1.0, (step + 1) / (_WARM_UP * self.recipe.steps))
            fall = (1 + math.cos(math.pi * step / self.recipe.steps)) / 2
            for group in self.optimizer.param_groups:
                group["lr"] = self.recipe.learning_rate * rise * fall
            self.optimizer.zero_grad()
            self.trainee.loss(*next(self.batches)).backward()
            self.optimizer.step()
        self.steps = until


class QuasiNewton:
    """L-BFGS with a strong Wolfe line search. When a kink stalls it, it restarts without its history."""

    def __init__(self, trainee: Trainee, recipe: Recipe) -> None:
        self.trainee, self.steps, self.stalls, self.best = trainee, 0, 0, math.inf
        self.optimizer = torch.optim.LBFGS(
            trainee.weights.values(),
            lr=recipe.learning_rate,
            history_size=20,
            line_search_fn="strong_wolfe",
            tolerance_grad=0,
            tolerance_change=0,
        )

    @property
    def finished(self) -> bool:
        return self.stalls > 1

    def advance(self, until: int) -> None:
        while self.steps < until and not self.finished:
            left, before = until - self.steps, self.best
            self.optimizer.param_groups[0].update(max_iter=left, max_eval=max(left, _LINE_SEARCH))
            self.optimizer.step(self._evaluate)
            self.stalls = 0 if self.best < before else self.stalls + 1
            if self.stalls:
                self.optimizer.state.clear()

    def _evaluate(self) -> Any:
        self.optimizer.zero_grad()
        squares = sum(weight.square().sum() for weight in self.trainee.decayed)
        objective = self.trainee.loss(*self.trainee.rows) + self.trainee.problem.lam / 2 * squares
        objective.backward()
        self.steps, self.best = self.steps + 1, min(self.best, objective.item())
        return objective


def start(problem: Problem, recipe: Recipe) -> FirstOrder | QuasiNewton:
    trainee = Trainee(problem, recipe.width, recipe.seed)
    return (QuasiNewton if recipe.optimizer == "lbfgs" else FirstOrder)(trainee, recipe)


@contextmanager
def _own_torch_state() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads)


@_own_torch_state()
def train(problem: Problem, recipe: Recipe, checkpoints: int = 25) -> Run:
    """Follow `recipe`, measuring at `checkpoints` evenly spaced steps and as many on a log scale."""
    start(problem, recipe).advance(1)  # a first step in a process loads code
    descent = start(problem, recipe)
    network, objective = descent.trainee.measure()
    curve, seconds = [(0, 0.0, objective)], 0.0
    stops = [space(recipe.steps, 1, checkpoints) for space in (np.linspace, np.geomspace)]
    for stop in np.unique(np.round(stops)).astype(int).tolist():
        if network is None or descent.finished:
            break
        if stop > descent.steps:
            began = time.perf_counter()
            descent.advance(stop)
            seconds += time.perf_counter() - began
            network, objective = descent.trainee.measure()
            curve.append((descent.steps, seconds, objective))
    return Run(network if objective <= _BLOW_UP * curve[0][2] else None, np.array(curve))


def search_learning_rate(problem: Problem, recipe: Recipe) -> float:
    """The rate, in half decades, whose quarter-length run ends lowest. The range grows until it is inside."""
    if recipe.optimizer not in _FIRST_RATES:
        return recipe.learning_rate  # the line search chooses each step
    pilot = replace(recipe, steps=math.ceil(recipe.steps / 4))

    def rate(rung: int) -> float:
        return _FIRST_RATES[recipe.optimizer] * _RATE_STEP**rung

    ends: dict[int, float] = {}
    untried, best = [-1, 0, 1], 0
    while untried and len(ends) < _MOST_TRIALS:
        for rung in untried:
            ends[rung] = train(problem, replace(pilot, learning_rate=rate(rung)), checkpoints=4).objective
        best = min(sorted(ends), key=ends.__getitem__)  # ties, as when all diverge, go to the lowest rate
        untried = [rung for rung in (best - 1, best + 1) if rung not in ends]
    return rate(best)


def train_stably(problem: Problem, recipe: Recipe, searched: bool) -> tuple[Recipe, Run]:
    """A `searched` rate suited one short run. If this one diverges, that is the search's fault: lower it."""
    run = train(problem, recipe)
    for _ in range(_RETREATS if searched and recipe.optimizer in _FIRST_RATES else 0):
        if run.network is None:
            recipe = replace(recipe, learning_rate=recipe.learning_rate / _RATE_STEP)
            run = train(problem, recipe)
    return recipe, run


def train_all(
    problem: Problem, recipes: list[Recipe], given: dict[str, float], n_jobs: int | None
) -> dict[Recipe, Run]:
    """Each run, at its optimizer's `given` rate, or else at one that suits its width's first seed."""
    pilots: dict[tuple[str, int], Recipe] = {}
    for recipe in recipes:
        if recipe.optimizer not in given:
            pilots.setdefault((recipe.optimizer, recipe.width), recipe)
    # Processes, because threads would wait for each other's Python steps on the clock.
    with Parallel(n_jobs, prefer="processes") as parallel:
        _log.info("searching for learning rates")
        found = parallel(delayed(search_learning_rate)(problem, pilot) for pilot in pilots.values())
        rates = dict(zip(pilots, found, strict=True))
        tuned = [
            replace(r, learning_rate=given.get(r.optimizer) or rates[r.optimizer, r.width]) for r in recipes
        ]
        _log.info("training %d networks", len(tuned))
        return dict(parallel(delayed(train_stably)(problem, r, r.optimizer not in given) for r in tuned))
