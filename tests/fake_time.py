"""A clock that moves only when a test says so, or by `tick` each time it is read."""

from types import SimpleNamespace

from convexrelu.kernels import clock


class FakeTime:
    def __init__(self, monkeypatch, tick=0.0):
        self.now, self.tick = 0.0, tick
        monkeypatch.setattr(clock, "time", SimpleNamespace(perf_counter=self.read))
        monkeypatch.setattr(clock, "_excluded", 0.0)

    def read(self):
        self.now += self.tick
        return self.now
