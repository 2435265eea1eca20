"""A clock that moves only when a test says so."""

from types import SimpleNamespace

from convexrelu.kernels import clock


class FakeTime:
    def __init__(self, monkeypatch):
        self.now = 0.0
        monkeypatch.setattr(clock, "time", SimpleNamespace(perf_counter=lambda: self.now))
        monkeypatch.setattr(clock, "_excluded", 0.0)
