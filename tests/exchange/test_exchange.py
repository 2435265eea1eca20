"""Networks to torch and back."""

import subprocess
import sys

import numpy as np
import pytest

from convexrelu import Network, certify
from convexrelu.core.network import require_biases

torch = pytest.importorskip("torch")
nn = torch.nn

from convexrelu.exchange.torch_modules import load_state_dict  # noqa: E402

rng = np.random.default_rng(0)
X = rng.normal(size=(30, 3))


def network(width=5, **terms):
    return Network(rng.normal(size=(width, 3)), rng.normal(size=width), rng.normal(size=width), **terms)


def read_torch_weights(path):
    return Network.from_torch(load_state_dict(path))


def run(module):
    return module.double()(torch.from_numpy(X)).detach().numpy().ravel()


def stack(*middle, outputs=1):
    return nn.Sequential(nn.Linear(3, 4), *middle, nn.Linear(4, outputs))


class Custom(nn.Module):
    def __init__(self, forward):
        super().__init__()
        self.last, self.first, self.compute = nn.Linear(4, 1), nn.Linear(3, 4), forward

    def forward(self, x):
        return self.compute(self, x)


@pytest.mark.parametrize("width", [0, 1, 5])
@pytest.mark.parametrize("terms", [{}, {"intercept": 0.3}, {"intercept": -2.0, "linear": [1, -2, 0.5]}])
def test_a_round_trip_keeps_the_predictions(width, terms):
    ours = network(width, **terms)
    module = ours.to_torch()
    assert (module[2].bias is not None) == bool(terms)
    assert run(module) == pytest.approx(ours.predict(X), abs=1e-12)
    for source in (module, module.state_dict()):
        assert Network.from_torch(source).predict(X) == pytest.approx(ours.predict(X), abs=1e-12)


def test_an_output_bias_can_be_added_but_never_lost():
    assert network().to_torch(output_bias=True)[2].bias.item() == 0
    with pytest.raises(ValueError, match="intercept"):
        network(intercept=1.0).to_torch(output_bias=False)


def test_exchange_shares_no_memory_and_draws_no_random_numbers():
    ours, state = network(), torch.get_rng_state()
    module = ours.to_torch()
    back = Network.from_torch(module)
    module[0].weight.data.zero_()
    assert ours.hidden.all() and (back.hidden == ours.hidden).all()
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    "module",
    [
        stack(nn.ReLU(inplace=True)),
        stack(nn.ReLU()).bfloat16(),
        stack(nn.ReLU(), nn.Dropout()).eval(),
        nn.Sequential(nn.Linear(3, 4, bias=False), nn.ReLU(), nn.Linear(4, 1), nn.Flatten(0)),
        Custom(lambda net, x: net.last(nn.functional.relu(net.first(x))).squeeze(-1)),
        Custom(lambda net, x: net.last(net.first(x.view(x.shape[0], -1)).relu())[:, 0]),
    ],
)
def test_modules_are_read_as_people_write_them(module):
    dtype = next(module.parameters()).dtype
    imported = [Network.from_torch(module), Network.from_torch(module.state_dict())]
    assert next(module.parameters()).dtype == dtype
    for ours in imported:
        assert ours.predict(X) == pytest.approx(run(module), abs=1e-12)


def without_biases():
    return nn.Sequential(nn.Linear(3, 4, bias=False), nn.ReLU(), nn.Linear(4, 1, bias=False))


def test_a_layer_without_biases_is_told_from_one_whose_biases_are_zero():
    imported = Network.from_torch(without_biases())
    for ours in (imported, imported.balanced(), Network.from_torch(without_biases().state_dict())):
        with pytest.raises(ValueError, match="bias=False"):
            require_biases(ours)
    require_biases(Network.from_torch(imported.to_torch()))


def test_certify_refuses_a_layer_without_biases():
    with pytest.raises(ValueError, match="bias=False"):
        certify(Network.from_torch(without_biases()), X[:6], X[:6, 0], 0.1)


def hooked():
    module = stack(nn.ReLU())
    module[0].register_forward_hook(lambda layer, inputs, output: output.clamp(max=1e9))
    return module


@pytest.mark.parametrize(
    ("source", "named"),
    [
        (stack(nn.Tanh()), "Tanh"),
        (stack(nn.ReLU6()), "ReLU6"),
        (stack(nn.LeakyReLU(1e-12)), "LeakyReLU"),
        (stack(), "Linear → Linear;"),
        (stack(nn.ReLU(), nn.Dropout()), r"Dropout.*\.eval\(\)"),
        (stack(nn.ReLU(), nn.Linear(4, 4), nn.ReLU()), "Linear → ReLU → Linear → ReLU → Linear"),
        (stack(nn.ReLU(), outputs=2), "2 outputs"),
        (nn.Sequential(stack(nn.ReLU()), nn.Sigmoid()), "Sigmoid"),
        (hooked(), "hooks"),
        (Custom(lambda net, x: 2 * net.last(net.first(x).relu())), "mul"),
        (Custom(lambda net, x: net.last(net.first(x[:, [1, 0, 2]]).relu())), "does not map each row"),
        (Custom(lambda net, x: (h := net.first(x), h.relu(), net.last(h))[2]), "does not map each row"),
        (Custom(lambda net, x: x if x.sum() > 0 else -x), "cannot follow Custom.forward"),
        (stack().state_dict(), "no activation"),
        (stack(nn.PReLU()).state_dict(), "'1.weight'"),
        (stack(nn.BatchNorm1d(4), nn.ReLU()).state_dict(), "'1.weight'"),
        (stack(nn.ReLU(), nn.Linear(4, 4), nn.ReLU()).state_dict(), r"layers \['0', '2', '4'\]"),
        (nn.Sequential(nn.Linear(3, 1), nn.ReLU(), nn.Linear(1, 3)).state_dict(), "3 outputs"),
        ({key: value * 1j for key, value in stack(nn.ReLU()).state_dict().items()}, "complex"),
    ],
)
def test_other_architectures_are_refused_by_name(source, named):
    with pytest.raises(ValueError, match=named):
        Network.from_torch(source)


def test_saved_weights_and_checkpoints_are_read(tmp_path):
    module, path = stack(nn.ReLU()), tmp_path / "weights.pt"
    state, optimizer = module.state_dict(), torch.optim.SGD(module.parameters()).state_dict()
    for saved in (state, {"epoch": 3, "model": state, "optimizer": optimizer, "loss": torch.tensor(1.0)}):
        torch.save(saved, path)
        assert read_torch_weights(path).predict(X) == pytest.approx(run(module), abs=1e-12)
    torch.save({"model": state, "average": state}, path)
    with pytest.raises(ValueError, match="several state dicts"):
        read_torch_weights(path)


def test_reading_runs_no_pickled_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"0.weight": Payload()}, tmp_path / "weights.pt")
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
