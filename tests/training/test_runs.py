"""The rivals minimise exactly the objective that the bound is about."""

from dataclasses import replace

import numpy as np
import pytest

from convexrelu import Network, Problem

torch = pytest.importorskip("torch")

from convexrelu.training.runs import Recipe, Trainee, search_learning_rate, start, train, train_stably  # noqa: E402

rng = np.random.default_rng(0)
X = rng.uniform(-0.7, 0.7, (12, 2))
Y = np.abs(X[:, 0]) - X[:, 1] ** 2
WEIGHTS = np.append(rng.uniform(0.1, 3, 11), 0)
OPTIMIZERS = ["sgd", "adam", "lbfgs"]
PROBLEMS = [
    Problem(X, Y, 0.03),
    Problem(X, Y, 0.03, sample_weight=WEIGHTS, intercept="decayed"),
    Problem(X, Y, 0.03, intercept="free"),
    Problem(X, Y, 0.03, skip=True),
    Problem(X, Y, 0.03, free_biases=True),
    Problem(X, Y > 0.2, 0.03, loss="logistic", sample_weight=WEIGHTS, skip=True, free_biases=True),
    Problem(X, np.column_stack((Y, X)), 0.03, bias=False, intercept="decayed"),
    Problem(X, np.arange(12) % 3, 0.03, loss="softmax", skip=True),
    Problem(X, Y > 0.2, 0.03, loss="hinge", bias=False),
    Problem(X, Y > 0.2, 0.03, loss="squared_hinge"),
]


def finite_differences(problem, arrays):
    """The gradient of `Problem.objective`, which involves no torch."""
    slopes = []
    for array in arrays.values():
        for index in np.ndindex(array.shape):
            middle, ends = array[index], []
            for value in (middle + 1e-6, middle - 1e-6):
                array[index] = value
                ends.append(problem.objective(Network(**{"bias": np.zeros(3), **arrays})))
            array[index] = middle
            slopes.append((ends[0] - ends[1]) / 2e-6)
    return slopes


@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_each_optimizer_follows_the_gradient_of_the_objective(problem, optimizer):
    descent = start(problem, Recipe(optimizer, width=3, seed=0, steps=10, learning_rate=0.1))
    weights = descent.trainee.weights
    for weight in weights.values():
        weight.data += 0.1  # decay would not show on a weight of zero
    expected = finite_differences(problem, {name: w.detach().numpy().copy() for name, w in weights.items()})
    descent.advance(1)
    # What the optimiser remembers of its first step includes the decay that it adds itself.
    state = descent.optimizer.state
    if optimizer == "lbfgs":
        followed = -state[weights["hidden"]]["d"]
    else:
        memory, share = ("momentum_buffer", 1) if optimizer == "sgd" else ("exp_avg", 0.1)
        followed = torch.cat([state[weight][memory].ravel() for weight in weights.values()]) / share
    assert followed.numpy() == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(("size", "count", "error"), [(1, 11, 1e-12), (4, 4000, 0.02)])
def test_minibatch_losses_average_to_the_weighted_loss(size, count, error):
    problem = PROBLEMS[1]
    trainee = Trainee(problem, width=3, seed=0)
    batches = trainee.batches(size)
    mean = np.mean([trainee.loss(*next(batches)).item() for _ in range(count)])
    assert mean == pytest.approx(problem.data_loss(trainee.measure()[0]), rel=error)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_a_run_descends_and_depends_only_on_its_seed(optimizer):
    recipe = Recipe(optimizer, width=4, seed=1, steps=60, batch_size=4, learning_rate=0.05)
    run, again, other = (train(PROBLEMS[0], replace(recipe, seed=seed)) for seed in (1, 1, 2))
    assert run.objective == again.objective != other.objective
    assert run.objective == PROBLEMS[0].objective(run.network) < run.curve[0, 2]


def test_the_search_finds_a_stable_rate_for_unscaled_data():
    problem, recipe = Problem(1e4 * X, Y, 0.03), Recipe("sgd", width=4, seed=0, steps=100, learning_rate=0.01)
    assert train(problem, recipe).network is None
    run = train(problem, replace(recipe, learning_rate=search_learning_rate(problem, recipe)))
    assert run.objective < run.curve[0, 2] / 10


def test_a_searched_rate_is_lowered_when_it_diverges_and_a_given_one_is_not():
    recipe = Recipe("sgd", width=4, seed=0, steps=100, learning_rate=5.0)
    kept, failed = train_stably(PROBLEMS[0], recipe, searched=False)
    lowered, run = train_stably(PROBLEMS[0], recipe, searched=True)
    assert kept == recipe and failed.network is None
    assert lowered.learning_rate < 5 and run.objective == train(PROBLEMS[0], lowered).objective < np.inf


def test_training_neither_needs_nor_changes_the_callers_torch_state():
    threads, random = torch.get_num_threads(), torch.get_rng_state()
    torch.set_num_threads(2)
    try:
        with torch.inference_mode():
            run = train(PROBLEMS[0], Recipe("adam", width=3, seed=0, steps=20, learning_rate=0.03))
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(threads)
    assert run.objective < run.curve[0, 2]
    assert torch.equal(random, torch.get_rng_state()) and torch.get_default_dtype() == torch.float32
