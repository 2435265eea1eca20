"""Gradient training as a practitioner would run it: torch, float32, one thread, for a fixed time."""

import math
import time

import numpy as np
import torch

import convexrelu as cr

WIDTH = 200
BATCH = 256
RATES = (0.001, 0.003, 0.01, 0.03, 0.1)


class Training:
    """One network, and its objective against the time spent on steps. Measuring is off the clock."""

    def __init__(self, problem):
        torch.set_num_threads(1)
        torch.manual_seed(0)
        self.problem, self.seconds, self.curve = problem, 0.0, []
        self.X, self.Y = (torch.tensor(part, dtype=torch.float32) for part in (problem.X, problem.Y))
        self.hidden = torch.nn.Linear(self.X.shape[1], WIDTH)
        self.output = torch.nn.Linear(WIDTH, problem.n_outputs, bias=False)
        self.weights = [self.hidden.weight, self.hidden.bias, self.output.weight]

    def loss(self, rows=slice(None)):
        return self.problem.loss.in_torch(
            torch, self.output(self.hidden(self.X[rows]).relu_()), self.Y[rows]
        ).mean()

    def run(self, step, seconds):
        while self.seconds < seconds:
            until = min(seconds, self.seconds + seconds / 50)
            while self.seconds < until:
                began = time.perf_counter()
                step()
                self.seconds += time.perf_counter() - began
            hidden, bias, output = (weight.detach().double().numpy() for weight in self.weights)
            if not np.isfinite(hidden).all():
                break
            network = cr.Network(hidden, bias, output.T)
            self.curve.append((self.seconds, self.problem.objective(network)))
        return np.array(self.curve or [(seconds, math.inf)])


def lbfgs(problem, seconds):
    training = Training(problem)
    options = {
        "history_size": 20,
        "line_search_fn": "strong_wolfe",
        "tolerance_grad": 0,
        "tolerance_change": 0,
    }
    optimizer = torch.optim.LBFGS(training.weights, max_iter=10, max_eval=25, **options)

    def closure():
        optimizer.zero_grad()
        objective = training.loss() + problem.lam / 2 * sum(
            weight.square().sum() for weight in training.weights
        )
        objective.backward()
        return objective

    return training.run(lambda: optimizer.step(closure), seconds)


def adam(problem, seconds, rate):
    """Minibatches, and a rate that falls along a cosine to 0 as the time runs out."""
    training = Training(problem)
    optimizer, batches = torch.optim.Adam(training.weights, weight_decay=problem.lam, fused=True), []

    def step():
        if not batches:
            batches.extend(torch.randperm(len(training.X)).tensor_split(math.ceil(len(training.X) / BATCH)))
        optimizer.param_groups[0]["lr"] = rate * (1 + math.cos(math.pi * training.seconds / seconds)) / 2
        optimizer.zero_grad()
        training.loss(batches.pop()).backward()
        optimizer.step()

    return training.run(step, seconds)


def best_rival(problem, seconds):
    """The name and the curve of whichever gets lower. Adam's rate comes from shorter runs, off the clock."""
    torch.set_flush_denormal(True)  # dying neurons would otherwise slow its steps
    try:
        rate = min(RATES, key=lambda rate: adam(problem, seconds / 4, rate)[:, 1].min())
        curves = {"L-BFGS": lbfgs(problem, seconds), "Adam": adam(problem, seconds, rate)}
    finally:
        torch.set_flush_denormal(False)
    return min(curves.items(), key=lambda item: item[1][:, 1].min())
