"""The anytime proof for several outputs: choose directions among them, and prove a bound for each.

`checker.polar` derives how those bounds join. Proving the bound G·cos(h) for the direction at angle θ cuts
a chord off the circle of radius G, over the angles θ ± h. Once such arcs cover the circle, G is proven. The
known neurons say how long each arc can be, and a proof that fails adds a neuron to them.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..checker.bound import largest_activation
from ..checker.polar import along, cone_bounds, forming_error, join_planes
from ..core.problem import Problem
from ..core.validation import Floats
from ..kernels.budget import Budget
from .anytime import AnytimeSearch, Bound, Ending, Steps
from .subsets import SubsetSearch, joint_bound, one_output_search, side_by_side

_BOLDNESS = 0.7  # the share that a direction claims of the room between its known best score and the goal
_ROUGH = 1.03  # where the fan is coarse anyway, a direction aims this far above its known best score
_MOST_DIRECTIONS = 2000
_MOST_ROUNDS = 60
_DIRECTION_WORK = 400_000  # beside its search
_OFFSETS = np.append(0.0, np.geomspace(1e-7, 0.7, 120))  # how far a direction may lie past the covered arc

_Aim = tuple[int, float, float]  # plane, angle, goal


class _Edge(NamedTuple):
    plane: int
    angle: float  # in [0, π)
    bound: Bound


def _unit(angle: Floats | float) -> Floats:
    return np.stack((np.cos(angle), np.sin(angle)), axis=-1).round(15)


def _outline(edges: list[_Edge]) -> list[_Edge]:
    """A plane's edges in order, without those that their neighbours imply, which would make long corners."""
    tightest = {edge.angle: edge for edge in sorted(edges, key=lambda edge: -edge.bound.polar)}
    edges = [tightest[angle] for angle in sorted(tightest)]
    while True:
        angles, bounds = np.array([(edge.angle, edge.bound.polar) for edge in edges]).T
        after = np.diff(angles, append=angles[0] + math.pi)
        before = np.roll(after, 1)
        implied = np.roll(bounds, 1) * np.sin(after) + np.roll(bounds, -1) * np.sin(before)
        needless = bounds * np.sin(before + after) >= implied
        if len(edges) <= 2 or not needless.any():
            return edges
        first = int(needless.argmax())
        needless[1 - first % 2 :: 2] = False  # no two neighbours at once...
        needless[-1] = first == len(edges) - 1  # ...and the last is next to the first
        edges = [edge for edge, drop in zip(edges, needless, strict=True) if not drop]


class OutputSearch:
    def __init__(self, problem: Problem, U: Floats, neurons: Floats) -> None:
        """`neurons` are rows (w, b) that score well."""
        self.problem, self.U, self.planes = problem, U, range((U.shape[1] + 1) // 2)
        self.axes = np.linalg.eigh(U.T @ U)[1].T[::-1].copy()  # the first plane holds the most
        self.error = forming_error(U, largest_activation(problem.instance, problem.free_terms))
        self.scores, self._unscored = np.zeros((1, 2 * len(self.planes))), neurons
        self.edges = [_Edge(*axis, self._search(*axis).bound) for axis in self._spokes(0.0)]

    def _spokes(self, turn: float) -> list[tuple[int, float]]:
        return [(plane, turn + angle) for plane in self.planes for angle in (0.0, math.pi / 2)]

    def _search(self, plane: int, angle: float) -> AnytimeSearch | SubsetSearch:
        return one_output_search(self.problem, along(self.U, self.axes, plane, _unit(angle)))

    def _learn(self, neurons: Floats) -> Floats:
        """Remember what these neurons score along each axis. Returns the scores by output."""
        X, vectors = self.problem.distinct.X, np.zeros((len(neurons), self.U.shape[1]))
        free = self.problem.settings.free_biases
        neurons = neurons / (
            np.linalg.norm(neurons[:, :-1] if free else neurons, axis=1, keepdims=True) + 1e-300
        )
        for start in range(0, len(X), 4096):
            rows = X[start : start + 4096] - self.problem.free_terms.centre * free
            vectors += (
                np.maximum(neurons[:, :-1] @ rows.T + neurons[:, -1:], 0) @ self.U[start : start + 4096]
            )
        self.scores = np.vstack(
            (self.scores, np.pad(vectors @ self.axes.T, ((0, 0), (0, len(self.axes) % 2))))
        )
        return vectors

    def _known(self, plane: int, angles: Floats | float) -> Floats:
        """The best known score in each direction."""
        return np.abs(_unit(angles) @ self.scores[:, 2 * plane : 2 * plane + 2].T).max(axis=-1)

    def _plane(self, plane: int) -> tuple[float, list[_Edge], Floats]:
        """Its bound, the edges that give it, and their rows of a certificate's fan."""
        edges = _outline([edge for edge in self.edges if edge.plane == plane])
        fan = np.array([(plane, *_unit(edge.angle), edge.bound.polar) for edge in edges])
        return float(cone_bounds(fan[:, 1:3], fan[:, 3] + self.error).max()), edges, fan

    @property
    def bound(self) -> Bound:
        bounds, edges, fans = zip(*map(self._plane, self.planes), strict=True)
        joint = joint_bound(
            join_planes(self.axes, list(bounds)), [edge.bound for kept in edges for edge in kept]
        )
        return joint._replace(axes=self.axes, fan=np.vstack(fans))

    def _prove(self, aims: list[_Aim], goal: float, coarseness: float, budget: Budget, work: float) -> Steps:
        """Reach for each aim. Violators end this only if their best outputs score above `goal` too."""
        bounds: dict[int, Bound] = {}

        def job(k: int) -> Callable[[Budget], Steps]:
            def steps(part: Budget) -> Steps:
                search = self._search(*aims[k][:2])
                ending = yield from search.steps(aims[k][2], coarseness, part)
                bounds[k] = search.bound
                return ending

            return steps

        endings = yield from side_by_side([job(k) for k in range(len(aims))], budget, work, self.bound)
        budget.spent += _DIRECTION_WORK * len(aims)
        self.edges += [_Edge(*aim[:2], bounds[k]) for k, aim in enumerate(aims)]
        if not (found := [ending.violators for ending in endings if ending.violators is not None]):
            return Ending(tree_pays=all(bounds[k].polar <= aim[2] for k, aim in enumerate(aims)))
        neurons = np.concatenate(found)[:, :-1]
        vectors = self._learn(neurons)
        is_refuted = not len(neurons) or np.linalg.norm(vectors, axis=1).max() > goal
        return Ending(np.column_stack((neurons, vectors)) if is_refuted else None, goal_work=0.0)

    def _roughly(self, turn: float, goal: float, coarseness: float, budget: Budget, work: float) -> Steps:
        """Bound two directions in each plane, a little above their best known scores."""
        stop, ending, least = (
            budget.spent + work,
            Ending(goal_work=0.0),
            0.2 * goal / math.sqrt(len(self.axes)),
        )
        while ending.goal_work == 0 and ending.violators is None and budget.spent < stop:
            aims = [(*spoke, max(_ROUGH * float(self._known(*spoke)), least)) for spoke in self._spokes(turn)]
            held = [(edge.plane, edge.angle, edge.bound.polar) for edge in self.edges]
            aims = [
                aim for aim in aims if not any(each[:2] == aim[:2] and each[2] <= aim[2] for each in held)
            ]
            ending = yield from self._prove(aims, goal, coarseness, budget, stop - budget.spent)
        return ending

    def _gaps(self, radius: float, most: float) -> list[_Aim]:
        """Aims in the first plane whose arcs, with those already proven, cover the circle of that radius."""
        held = np.array(
            [(edge.angle, edge.bound.polar + self.error) for edge in self.edges if not edge.plane]
        )
        centres, reaches = held[:, 0], np.arccos(np.minimum(held[:, 1] / radius, 1))
        aims: list[_Aim] = []
        covered = 0.0
        while covered < math.pi and len(aims) < most:
            ahead = (centres - covered + math.pi / 2) % math.pi - math.pi / 2
            if (onward := np.max(np.where(ahead < reaches, ahead + reaches, 0.0))) > 1e-9:
                covered += onward
                continue
            angles = (covered + _OFFSETS).round(10)
            goals = radius - _BOLDNESS * np.clip(radius - self._known(0, angles), 0, 0.3 * radius)
            arcs = np.arccos(goals / radius)
            best = int(np.argmax(np.where(arcs > _OFFSETS + 1e-9, _OFFSETS + arcs, 0.0)))
            aims.append((0, round(angles[best] % math.pi, 10), float(goals[best]) - self.error))
            covered += max(_OFFSETS[best] + arcs[best], 1e-7)
        return aims

    def steps(self, goal: float, coarseness: float, budget: Budget, persist: bool = True) -> Steps:
        self._learn(self._unscored)
        self._unscored = self._unscored[:0]
        others = math.hypot(*(self._plane(plane)[0] for plane in self.planes[1:]))
        is_plane = others**2 < goal * coarseness / 2  # then the goal itself may be within reach
        for share in (1 / 30, 1 / 2) if is_plane else (0.6,):
            ending = yield from self._roughly(0.0, goal, coarseness, budget, share * budget.left())
            if ending.tree_pays:
                break
        radius = math.sqrt(max(goal**2 - others**2, 0)) - coarseness / 100
        cheap = is_plane and ending.tree_pays and self._known(0, np.linspace(0, math.pi, 64)).max() < radius
        for _ in range(_MOST_ROUNDS if cheap else 0):
            most = min(_MOST_DIRECTIONS, budget.left() / _DIRECTION_WORK / 2)
            if ending.violators is not None or not ending.tree_pays or not (aims := self._gaps(radius, most)):
                break
            ending = yield from self._prove(aims, goal, coarseness / 2, budget, 0.8 * budget.left())
        for turn in (math.pi / 4, 0.0):
            if ending.violators is None and self.bound.polar > goal and budget.left() > 0:
                ending = yield from self._roughly(
                    turn, goal, coarseness, budget, budget.left() / (1 + is_plane * turn)
                )
        return Ending(ending.violators)
