"""A torch module is judged on its own problem, whose objective torch itself computes here."""

import numpy as np
import pytest

import convexrelu as cr

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional

rng = np.random.default_rng(0)
X = rng.uniform(-1, 1, (16, 1))
Y = np.sin(3 * X[:, 0]) + 1.5
CLASSES = np.digitize(X[:, 0], [-0.4, 0.6])
ROWS, LAM = torch.from_numpy(X), 0.02


class Raw(nn.Module):
    """Parameters by shape, and any function of them."""

    def __init__(self, forward, **shapes):
        super().__init__()
        self.compute, random = forward, np.random.default_rng(1)
        for name, shape in shapes.items():
            self.register_parameter(name, nn.Parameter(torch.from_numpy(random.normal(size=shape))))

    def forward(self, x):
        return self.compute(self, x)


def layers(forward, m=12, **others):
    return Raw(forward, W=(1, m), b=m, a=m, **others)


def neurons(net, x):
    return (x @ net.W + net.b).relu() @ net.a


def squared(output):
    return F.mse_loss(output, torch.from_numpy(Y))


def objective(module, loss=squared, free=()):
    squares = sum(value.square().sum() for name, value in module.named_parameters() if name not in free)
    return loss(module(ROWS)) + LAM / 2 * squares


def assign(module, **arrays):
    for name, array in arrays.items():
        module.register_parameter(name, nn.Parameter(torch.tensor(array)))
    return module


def binary(output):
    return F.binary_cross_entropy(output, torch.from_numpy(CLASSES == 1).double())


@pytest.mark.parametrize(
    ("s", "delta", "intercept", "link"),
    [
        (0.3, 1, "free", False),
        (0.3, 1, "decayed", False),
        (0.4, 0.4, "decayed", False),
        (3, 1, "decayed", True),
    ],
)
def test_a_constant_factor_is_judged_on_the_modules_own_objective(s, delta, intercept, link):
    def forward(net, x):
        logits = s * neurons(net, x) + delta * net.c
        return logits.sigmoid() if link else logits

    y, loss = (CLASSES == 1, binary) if link else (Y, squared)
    module, free = layers(forward, c=()), ["c"] * (intercept == "free")
    judgement = cr.certify(module, X, y, LAM, intercept=intercept)
    assert judgement.verdict == "suboptimal" and judgement.best.certified
    assert judgement.objective == pytest.approx(objective(module, loss, free).item(), rel=1e-12)
    assert f"factor {s:g}" in str(judgement)

    # Written back into the module, the best network attains the bound, and torch finds it stationary.
    best, root = judgement.best_network, s**0.5
    assign(module, W=best.hidden.T / root, b=best.bias / root, a=best.output / root, c=best.intercept / delta)
    value = objective(module, loss, free)
    assert judgement.lower_bound <= value.item() <= judgement.lower_bound * (1 + 1e-6)
    assert max(each.abs().max() for each in torch.autograd.grad(value, [module.a, module.c])) < 1e-5
    again = cr.certify(module, X, y, LAM, intercept=intercept)
    assert again.verdict == "optimal" and again.implied_lam == pytest.approx(LAM, rel=1e-3)


def test_the_rounding_of_a_factor_cannot_make_a_network_optimal():
    rows, y = 1e13 + np.arange(8.0), np.abs(np.arange(8.0) - 3)
    module = layers(lambda net, x: neurons(net, x) / 3 + net.c, m=2, c=())
    assign(module, W=[[1.0, -1.0]], b=np.array([-1, 1]) * (1e13 + 3), a=[3.0, 3.0], c=0.0).double()
    with pytest.warns(cr.UncertifiedWarning):
        judgement = cr.certify(module, rows, y, 1e-3, free_biases=True, effort=0.01)
    # The rescaled biases are about 1e-3 from exact, and each output with them.
    assert judgement.rounding > 1e-4 and judgement.verdict != "optimal"


def test_a_module_without_biases_is_never_silently_judged_with_them():
    optimum = cr.fit(X, Y, LAM, bias=False, tol=1e-8)
    module = optimum.network.to_torch(hidden_bias=False)
    imported = cr.Network.from_torch(module)
    for source in (imported, imported.balanced(), module.state_dict()):
        judgement = cr.certify(source, X, Y, LAM)
        assert judgement.verdict == "optimal" and "no hidden biases" in str(judgement)
    assert judgement.objective == pytest.approx(objective(module, lambda f: squared(f[:, 0])).item())
    assert cr.certify(imported, X, Y, LAM, bias=True).verdict == "suboptimal"
    assert cr.certify(optimum.network.to_torch().state_dict(), X, Y, LAM).verdict == "suboptimal"


def test_a_log_softmax_brings_its_loss():
    torch.manual_seed(0)
    module = nn.Sequential(nn.Linear(1, 5), nn.ReLU(), nn.Linear(5, 3), nn.LogSoftmax(1)).double()
    imported = cr.Network.from_torch(module)
    judgement = cr.certify(imported, X, CLASSES, LAM, intercept="decayed")
    expected = objective(module, lambda output: F.nll_loss(output, torch.from_numpy(CLASSES)))
    assert judgement.objective == pytest.approx(expected.item(), rel=1e-12) and judgement.best.certified
    with pytest.raises(ValueError, match="softmax"):
        cr.certify(imported, X, CLASSES, LAM, intercept="decayed", loss="squared")


def test_a_skip_must_be_stated_and_free():
    module = layers(lambda net, x: neurons(net, x) + net.c + x @ net.v + net.e, c=(), v=1, e=())
    imported = cr.Network.from_torch(module)
    judgement = cr.certify(imported, X, Y, LAM, skip=True)
    assert judgement.objective == pytest.approx(objective(module, free="cve").item(), rel=1e-12)
    with pytest.raises(ValueError, match="state skip=True"):
        cr.certify(imported, X, Y, LAM, intercept="free")
    for keywords in ({"skip": "decayed"}, {"skip": True, "intercept": "decayed"}):
        with pytest.raises(ValueError, match="decayed skip"):
            cr.certify(imported, X, Y, LAM, **keywords)


def frozen():
    module = layers(neurons)
    module.W.requires_grad_(False)
    return module


@pytest.mark.parametrize(
    ("module", "keywords", "named"),
    [
        (layers(lambda net, x: (x @ net.W + net.b).relu() @ net.b), {}, "share a parameter"),
        (layers(lambda net, x: (x @ net.W + net.b).relu() @ net.a.abs()), {}, "output weights"),
        (layers(lambda net, x: neurons(net, x - 1)), {}, "hidden biases"),
        (layers(lambda net, x: neurons(net, x / 2)), {}, "different factors"),
        (layers(lambda net, x: neurons(net, x) + 1), {"intercept": "free"}, "output bias"),
        (layers(lambda net, x: neurons(net, x) + x @ net.v, v=1), {"skip": True}, "which the module lacks"),
        (frozen(), {}, "frozen"),
    ],
)
def test_other_problems_are_refused_by_name(module, keywords, named):
    with pytest.raises(ValueError, match=named):
        cr.certify(module, X, Y, LAM, **keywords)


def test_a_summed_loss_is_pointed_out_first():
    module = layers(neurons)
    optimizer = torch.optim.LBFGS(module.parameters(), max_iter=400, line_search_fn="strong_wolfe")

    def summed():
        optimizer.zero_grad()
        value = objective(module, lambda output: len(Y) * squared(output))
        value.backward()
        return value

    optimizer.step(summed)
    judgement = cr.certify(module, X, Y, LAM)
    assert judgement.implied_lam == pytest.approx(LAM / len(Y), rel=0.1)
    assert str(judgement).startswith("Warning") and "summed" in str(judgement)
    assert str(cr.certify(module, X, Y, LAM / len(Y))).startswith("Verdict")
