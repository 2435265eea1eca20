"""Networks to torch and back."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

from convexrelu import Network

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional
torch.manual_seed(0)

from convexrelu.exchange.torch_modules import load_state_dict  # noqa: E402

rng = np.random.default_rng(0)
X = rng.normal(size=(30, 3))


def network(width=5, **terms):
    return Network(rng.normal(size=(width, 3)), rng.normal(size=width), rng.normal(size=width), **terms)


def read_torch_weights(path):
    return Network.from_torch(load_state_dict(path))


def run(module, rows=X):
    dtype = next(module.parameters()).dtype
    with torch.compiler.set_stance("force_eager"):
        return module(torch.tensor(rows, dtype=dtype)).detach().double().numpy().squeeze()


def stack(*middle, outputs=1):
    return nn.Sequential(nn.Linear(3, 4), *middle, nn.Linear(4, outputs)).double()


class Custom(nn.Module):
    def __init__(self, forward, d=3):
        super().__init__()
        self.last, self.first, self.skip, self.compute = (
            nn.Linear(4, 1),
            nn.Linear(d, 4),
            nn.Linear(d, 1),
            forward,
        )
        self.W, self.b, self.a = (nn.Parameter(torch.randn(shape)) for shape in ((d, 4), 4, 4))
        self.register_buffer("mean", torch.randn(d))
        self.double()

    def forward(self, x):
        return self.compute(self, x)


class OutputFirst(nn.Module):
    def __init__(self, d, m, c, names=("out", "hidden")):
        super().__init__()
        self.add_module(names[0], nn.Linear(m, c))
        self.add_module(names[1], nn.Linear(d, m))

    def forward(self, x):
        last, first = self.children()
        return last(first(x).relu())


@pytest.mark.parametrize(
    "ours",
    [
        network(0),
        network(1, intercept=0.3),
        network(5, intercept=-2.0, linear=[1, -2, 0.5]),
        Network(X[:4], X[4:8, 0], X[8:12, :2], [0, 1], X[12:15, :2]),
    ],
)
def test_a_round_trip_keeps_the_predictions(ours):
    module = ours.to_torch()
    assert (module[2].bias is not None) == np.any(ours.intercept)
    assert run(module) == pytest.approx(ours.predict(X), abs=1e-12)
    for source in (module, module.state_dict()):
        assert Network.from_torch(source).predict(X) == pytest.approx(ours.predict(X), abs=1e-12)


def test_biases_can_be_added_but_never_lost():
    assert network().to_torch(output_bias=True)[2].bias.item() == 0
    assert Network(X, np.zeros(30), X[:, 0]).to_torch(hidden_bias=False)[0].bias is None
    with pytest.raises(ValueError, match="intercept"):
        network(intercept=1.0).to_torch(output_bias=False)
    with pytest.raises(ValueError, match="hidden biases"):
        network().to_torch(hidden_bias=False)


def test_exchange_shares_no_memory_and_draws_no_random_numbers():
    ours, state = network(), torch.get_rng_state()
    module = ours.to_torch()
    back = Network.from_torch(module)
    module[0].weight.data.zero_()
    assert ours.hidden.all() and (back.hidden == ours.hidden).all()
    assert torch.equal(state, torch.get_rng_state())


def normalised():
    module = stack(nn.BatchNorm1d(4), nn.ReLU())
    module(torch.from_numpy(X))
    return module.eval()


def two_branches(net, x):
    z = net.first(x)
    masked = (z * (z > 0).to(z.dtype)) @ net.a + torch.where(z < 0, 0.0, z).sum(1)
    return masked + net.last(torch.maximum(x @ net.W, torch.zeros(1)))[:, 0]


@pytest.mark.parametrize(
    "module",
    [
        stack(nn.ReLU(inplace=True), nn.Dropout(), outputs=3).eval(),
        normalised(),
        Custom(lambda net, x: net.last(net.first(x.view(x.shape[0], -1)[:, [1, 0, 2]]).relu())[:, 0]),
        Custom(lambda net, x: torch.einsum("nm,m", (x @ net.W - net.b).clamp(min=0), net.a) / 7**0.5),
        Custom(lambda net, x: net.last(F.dropout(F.relu(net.first(x)), training=False)) + net.skip(x)),
        Custom(lambda net, x: net.last(F.threshold(net.first((x - net.mean) / 3), 0, 0))),
        Custom(two_branches),
        Custom(lambda net, x: (torch.outer(x, net.W[0]) + net.b).relu() @ net.a, d=1),
        Custom(lambda net, x: torch.cat([x, torch.ones_like(x[:, :1])], 1).mm(net.W).relu().mv(net.a), d=4),
    ],
)
def test_modules_are_read_as_people_write_them(module):
    ours = Network.from_torch(module)
    rows = X[:, 0] if ours.n_features == 1 else X
    assert ours.predict(rows) == pytest.approx(run(module, rows), abs=1e-12)


def test_casts_and_compilation_leave_the_weights_exact():
    module = Custom(lambda net, x: net.last(net.first(x.bfloat16()).relu()).float()).bfloat16()
    ours = Network.from_torch(torch.compile(module))
    assert module.first.weight.dtype == torch.bfloat16
    assert ours.hidden.tolist() == module.first.weight.tolist()
    assert ours.bias.tolist() == module.first.bias.tolist()
    assert [ours.output.tolist()] == module.last.weight.tolist()


@pytest.mark.parametrize(("outputs", "link"), [(1, nn.Sigmoid()), (3, nn.LogSoftmax(1))])
def test_a_classifier_gives_its_logits(outputs, link):
    logits = stack(nn.ReLU(), outputs=outputs)
    with torch.inference_mode():
        ours = Network.from_torch(nn.Sequential(logits, link))
    assert ours.predict(X) == pytest.approx(run(logits), abs=1e-12)


def test_a_layer_without_biases_is_told_from_one_whose_biases_are_zero():
    module = nn.Sequential(nn.Linear(3, 4, bias=False), nn.ReLU(), nn.Linear(4, 1, bias=False))
    ours = Network.from_torch(module.state_dict())
    for copy in (ours, ours.balanced(), pickle.loads(pickle.dumps(ours))):
        assert copy.to_torch()[0].bias is None
    assert Network.from_torch(ours.to_torch(hidden_bias=True)).origin.bias


def hooked():
    module = stack(nn.ReLU())
    module[0].register_forward_hook(lambda layer, inputs, output: output.clamp(max=1e9))
    return module


@pytest.mark.parametrize(
    ("source", "named"),
    [
        (stack(nn.Tanh()), "tanh"),
        (stack(nn.ReLU6()), "ReLU6"),
        (stack(nn.LeakyReLU(1e-12)), "LeakyReLU"),
        (stack(nn.Sigmoid()), "sigmoid"),
        (stack(), "no ReLU"),
        (stack(nn.ReLU(), nn.Dropout(1e-9)), r"dropout.*\.eval\(\)"),
        (stack(nn.ReLU(), nn.Linear(4, 4), nn.ReLU()), "more than one hidden layer"),
        (hooked(), "clamp"),
        (Custom(lambda net, x: net.last(net.first(x + 1e-12 * torch.randn_like(x)).relu())), "random"),
        (Custom(lambda net, x: net.last(net.first(x).relu() * net.first(x))), "mul"),
        (Custom(lambda net, x: net.last(net.first(x).relu().long().double())), "to_copy"),
        (Custom(lambda net, x: net.last(net.first(x - x.mean(0)).relu())), "does not map each row"),
        (Custom(lambda net, x: net.last(net.first(x).relu()) if x.sum() > 0 else x), "cannot follow Custom"),
        (Custom(lambda net, x: (net.first(x).relu(), x)), "one tensor"),
        (stack().state_dict(), "no activation"),
        (stack(nn.PReLU()).state_dict(), "'1.weight'"),
        (stack(nn.BatchNorm1d(4), nn.ReLU()).state_dict(), "'1.weight'"),
        (stack(nn.ReLU(), nn.Linear(4, 4), nn.ReLU()).state_dict(), r"layers \['0', '2', '4'\]"),
        (OutputFirst(3, 3, 3).state_dict(), "either of the layers"),
        ({key: value * 1j for key, value in stack(nn.ReLU()).state_dict().items()}, "complex"),
    ],
)
def test_other_architectures_are_refused_by_name(source, named):
    with pytest.raises(ValueError, match=named):
        Network.from_torch(source)


@pytest.mark.parametrize(
    ("module", "n_features"),
    [
        (OutputFirst(3, 4, 2), None),
        (OutputFirst(1, 4, 1), None),
        (OutputFirst(3, 5, 3), 3),
        (OutputFirst(3, 3, 3, ("fc2", "fc1")), None),
        (nn.Sequential(nn.Linear(3, 1), nn.ReLU(), nn.Linear(1, 3)), None),
    ],
)
def test_a_state_dict_is_read_whichever_layer_comes_first(module, n_features):
    ours = Network.from_torch(module.double().state_dict(), n_features)
    rows = X[:, : ours.n_features]
    assert ours.predict(rows) == pytest.approx(run(module, rows), abs=1e-12)


def test_saved_weights_and_checkpoints_are_read(tmp_path):
    module, path = stack(nn.ReLU()), tmp_path / "weights.pt"
    state, optimizer = module.state_dict(), torch.optim.SGD(module.parameters()).state_dict()
    scores = {"epoch": np.int64(3), "loss": torch.tensor(1.0), "best": np.float32(0.5), "curve": X[0]}
    for saved in (state, {"model": state, "optimizer": optimizer, **scores}):
        torch.save(saved, path)
        assert read_torch_weights(path).predict(X) == pytest.approx(run(module), abs=1e-12)
    torch.save({"model": state, "average": state}, path)
    with pytest.raises(ValueError, match="several state dicts"):
        read_torch_weights(path)


def test_reading_runs_no_pickled_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    for value in (Payload(), np.array([Payload()])):
        torch.save({"0.weight": value}, tmp_path / "weights.pt")
        with pytest.raises(ValueError, match="state_dict"):
            read_torch_weights(tmp_path / "weights.pt")
    assert not (tmp_path / "ran").exists()


def test_a_cut_off_file_gets_a_clear_error(tmp_path):
    path = tmp_path / "weights.pt"
    torch.save(stack(nn.ReLU()).state_dict(), path)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(ValueError, match="damaged"):
        read_torch_weights(path)


def test_without_torch_the_message_says_what_to_install():
    code = "import sys, convexrelu; sys.modules['torch'] = None; convexrelu.Network.from_torch({})"
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install torch" in ended.stderr
