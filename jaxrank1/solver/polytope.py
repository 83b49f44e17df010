"""Any log-linear model, a block of cells at a time."""

import dataclasses
import math

import numpy as np

from jaxrank1.models.model import Model, quotient
from jaxrank1.runtime.place import Place
from jaxrank1.runtime.run import Run
from jaxrank1.solver.block_search import ROUNDING, Plan, plan_for
from jaxrank1.solver.driver import Solved, certified

_CHUNK_SECONDS = 0.1


@dataclasses.dataclass(frozen=True)
class Polytope:
    """It proves the optimum where the vertices are few enough, and brackets it elsewhere."""

    model: Model
    plans: tuple[Plan, ...]
    place: Place
    bounds: bool = True
    """Whether to narrow the brackets that can't be closed."""
    proves, open_ended = True, True

    @classmethod
    def of(cls, model: Model, must_prove: bool, place: Place) -> "Polytope":
        plans = tuple(plan_for(block, model.most_vertices, place) for block in model.blocks)
        solver = cls(model, plans, place)
        if must_prove and solver.method != "exact":
            raise ValueError(
                f"This model has too many vertices to visit them all, for a table of shape "
                f"{model.stratum_shape}. The default method gives its best fit and a bracket."
            )
        return solver

    @property
    def method(self) -> str:
        return "exact" if all(plan.proves for plan in self.plans) else "bracket"

    @property
    def operations(self) -> float:
        searching = sum(len(plan.block.cells) * plan.operations for plan in self.plans)
        return searching + 200 * math.prod(self.model.stratum_shape)

    def step(self, count: int) -> int:
        """A power of two, so that the programs that draw the tables come in few sizes."""
        most = _CHUNK_SECONDS * self.place.profile.operations_per_second / self.operations
        wanted = min(most, 2 * count - 1) if self.method == "exact" else 1
        return 2 ** int(math.log2(max(wanted, 1)))

    def __call__(self, strata: np.ndarray, count: int, run: Run) -> Solved:
        p = strata.reshape(len(strata), -1)
        p = p / p.sum(1, keepdims=True)
        valid = np.flatnonzero(~np.isnan(p[:, 0]))
        fitted, gap = p.copy(), 0 * p[:, 0]
        for plan in self.plans:
            cells = valid[:, None, None], plan.block.cells
            copies, m = plan.block.cells.shape
            tables = p[cells].reshape(-1, m)
            mass = tables.sum(1, keepdims=True)
            with run.piece(run.planned * copies * plan.operations / self.operations) as piece:
                found = plan.solve(quotient(tables, mass), self.bounds, piece)
            fitted[cells] = (found.fitted * mass).reshape(-1, copies, m)
            gap[valid] += (found.gap * mass[:, 0]).reshape(-1, copies).sum(1)
        pi = fitted.sum(1)
        pi[pi > 1 - ROUNDING] = 1
        upper_bound = np.minimum(pi + gap, 1)
        return Solved(pi, upper_bound, certified(pi, upper_bound), (fitted,))
