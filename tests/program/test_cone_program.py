import cvxpy as cp
import numpy as np
import pytest
from oracles import reference_optimum
from samples import TERMS, noisy

from convexrelu import Problem, convex_program, enumerate_patterns
from convexrelu.program import cone_program
from convexrelu.program.cone_program import solve_with_clarabel

X = np.array([[0, 0], [1, 0], [0, 1], [1, 1], [0.5, 0.5], [0.2, 0.9], [1, 1], [-0.4, 0.3]])
Y = np.array([3.0, -1.0, -2.0, 4.0, -0.5, 1.5, -1.0, 2.5])
WEIGHTS = [1, 2, 0.5, 3, 1, 1, 1, 0]


def clarabel_objective(problem):
    return problem.objective(solve_with_clarabel(problem, enumerate_patterns(problem.distinct.X), None))


@pytest.mark.parametrize("model", TERMS, ids=str)
@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_every_model_matches_the_reference(loss, model):
    y, keywords = Y if loss == "squared" else np.sign(Y), {"loss": loss, "sample_weight": WEIGHTS, **model}
    optimum = pytest.approx(reference_optimum(X, y, 0.01, **keywords).value, rel=1e-6)
    problem, program = Problem(X, y, 0.01, **keywords), convex_program(X, y, 0.01, **keywords)
    assert program.problem.solve(cp.CLARABEL) == optimum
    assert problem.objective(program.network()) == optimum
    assert clarabel_objective(problem) == optimum


@pytest.mark.parametrize("lam", [10.0, 1e-3, 1e-6])
@pytest.mark.parametrize("c", [1e-6, 1.0, 1e6])
def test_clarabel_is_accurate_at_any_scale_of_the_objective(c, lam):
    optimum = reference_optimum(X[:6], Y[:6], lam).value
    assert clarabel_objective(Problem(X[:6], c * Y[:6], c * lam)) / c**2 == pytest.approx(optimum, rel=1e-6)


def test_some_patterns_give_an_upper_bound():
    value = convex_program(X, Y, 0.01, enumerate_patterns(X)[:5]).problem.solve(cp.CLARABEL)
    assert reference_optimum(X, Y, 0.01).value * 1.01 < value <= np.mean(Y**2)


def test_the_parts_build_other_problems():
    program = convex_program(X, Y, 0.01)
    constraints = [*program.problem.constraints, program.path_norm <= 5]
    value = cp.Problem(cp.Minimize(program.loss), constraints).solve(cp.CLARABEL)
    assert value == pytest.approx(reference_optimum(X, Y, max_norm=5).value, rel=1e-6)
    assert program.network().predict(X) == pytest.approx(program.fitted.value, abs=1e-6)


def test_a_solver_failure_gives_none(monkeypatch):
    def fail(*args, **keywords):
        raise cp.SolverError

    monkeypatch.setattr(cp.reductions.solvers.solving_chain.SolvingChain, "solve_via_data", fail)
    assert solve_with_clarabel(Problem(X[:6], Y[:6], 0.01), enumerate_patterns(X[:6]), None) is None


def test_a_time_limit_stops_clarabel_early():
    rows = np.linspace(-1, 1, 40)
    problem = Problem(rows, np.sin(5 * rows), 1e-3)
    early = solve_with_clarabel(problem, enumerate_patterns(rows), 1e-9)
    assert early is None or problem.objective(early) > 1.01 * clarabel_objective(problem)


def test_bad_input_is_named(monkeypatch):
    with pytest.raises(ValueError, match=r"patterns must have shape \(patterns, 8\)"):
        convex_program(X, Y, 0.01, enumerate_patterns(X).T)
    with pytest.raises(ValueError, match="only True and False"):
        convex_program(X, Y, 0.01, -np.ones((1, 8)))
    with pytest.raises(ValueError, match="no solution yet"):
        convex_program(X, Y, 0.01).network()
    monkeypatch.setattr(cone_program, "MAX_COEFFICIENTS", 100)
    with pytest.raises(ValueError, match="solver='native'"):
        convex_program(X, Y, 0.01)


@pytest.mark.parametrize(("lam", "most"), [(1e-4, 40), (10.0, 0)])
def test_the_network_leaves_out_the_groups_that_only_the_solver_keeps_from_zero(lam, most):
    rows, y = noisy(0, 12, 3)
    program, problem = convex_program(rows, y, lam), Problem(rows, y, lam)
    value = program.problem.solve(cp.CLARABEL)
    assert program.network().width <= most < 900 < program.network(prune=0).width
    with pytest.raises(ValueError, match="prune is a share"):
        program.network(prune=np.nan)
    assert problem.objective(program.network()) == pytest.approx(value, rel=1e-6)
