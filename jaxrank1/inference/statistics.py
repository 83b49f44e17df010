"""Statistics other than π, computed on drawn tables where they lie."""

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxrank1.core import goodness
from jaxrank1.core.lanes import map_tiles, total
from jaxrank1.core.watch import UNWATCHED, Watch
from jaxrank1.messages import one_of, quote
from jaxrank1.models.model import Model
from jaxrank1.options import StatisticName
from jaxrank1.runtime.chunks import chunk_slots, unpadded
from jaxrank1.runtime.place import Place
from jaxrank1.runtime.programs import Program
from jaxrank1.runtime.run import Run, watch

if TYPE_CHECKING:
    from jaxrank1.models.blocks import Block

MAX_PARAMETERS = 300
"""Of one block of cells, in a model whose most likely table takes iteration."""

_OPERATIONS_PER_CELL = 40
_STEP_SECONDS = 0.1  # Ctrl-C is heard only between the steps of Newton's method.
# Nothing is known of a user's function, so it is taken to be dear enough to need watching.
_USERS_OPERATIONS = 100_000

Choice: TypeAlias = StatisticName | Callable[[jax.Array], ArrayLike]
Statistics: TypeAlias = Choice | Sequence[Choice] | Mapping[str, Choice]


def read_statistics(statistics: "Statistics | None") -> dict[str, Choice]:
    """Each choice under the name that its values will have."""
    if isinstance(statistics, Mapping):
        pairs = [(str(name), choice) for name, choice in statistics.items()]
    else:
        several = np.iterable(statistics) and not isinstance(statistics, str)
        listed: Any = statistics if several else () if statistics is None else [statistics]
        pairs = [(getattr(x, "__name__", "statistic") if callable(x) else x, x) for x in listed]
    chosen: dict[str, Choice] = {}
    for name, choice in pairs:
        if not callable(choice):
            one_of("Each of statistics", choice, get_args(StatisticName))
        if name in (*chosen, "pi", "pi_star"):
            remedy = " A dict gives each its own name." * callable(choice)
            raise ValueError(f"Two of the statistics are called {quote(name)}.{remedy}")
        chosen[name] = choice
    return chosen


@dataclasses.dataclass(frozen=True)
class OtherStatistics:
    """A `Statistic` with one array of values for each choice. Equal ones share a program."""

    model: Model
    place: Place
    choices: tuple["str | _Users", ...]
    on_device = True

    @classmethod
    def checked(cls, model: Model, place: Place, chosen: Mapping[str, Choice]) -> "OtherStatistics":
        two_way = model.is_plain and len(model.groups) == 2 and model.strata == 1
        if "cramers_v" in chosen.values() and not two_way:
            raise ValueError(
                "cramers_v is defined only for independence in a two-way table, without strata or "
                "free cells. x2 and dissimilarity suit any model."
            )
        choices = (_Users(x, name) if callable(x) else x for name, x in chosen.items())
        statistics = cls(model, place, tuple(choices))
        statistics.blank(0)  # Tracing refuses what can't be computed, before anything is drawn.
        return statistics

    @property
    def operations(self) -> float:
        fitting = goodness.NEWTON_STEPS * self._step_operations
        users = sum(isinstance(choice, _Users) for choice in self.choices) * _USERS_OPERATIONS
        return math.prod(self.model.shape) * _OPERATIONS_PER_CELL + fitting + users

    def slots(self, count: int) -> int:
        return chunk_slots(self._tile, math.prod(self.model.shape), 1, count, self.place)

    def blank(self, count: int) -> tuple[np.ndarray, ...]:
        return tuple(np.empty((count, *x.shape[1:]), x.dtype) for x in self._types)

    def __call__(
        self, slots: jax.Array | np.ndarray, count: int, run: Run
    ) -> tuple[np.ndarray, ...]:
        found = _program(self, slots, np.int32(count), run.ticket())
        return tuple(unpadded(values, count) for values in found)

    def _of_chunk(self, slots: jax.Array, count: jax.Array, ticket: jax.Array) -> list[jax.Array]:
        # A user's loop might never end on the empty tables of spare slots.
        used = jnp.arange(len(slots)) < count
        tables = jnp.where(used.reshape(-1, *[1] * len(self.model.shape)), slots, slots[0])
        blank = [jnp.zeros((len(slots), *x.shape[1:]), x.dtype) for x in self._types]
        watching = watch(ticket, heeds_time=False).over(len(slots) * self.operations)
        of_tile = functools.partial(self._of_tile, watching=watching)
        return map_tiles(of_tile, tables, blank, self._tile, count, watching, self.operations)

    def _of_tile(self, tables: jax.Array, watching: Watch = UNWATCHED) -> list[jax.Array]:
        fit = functools.cache(lambda: self._counts_and_fit(tables, watching))

        def values(choice: str | _Users) -> jax.Array:
            if isinstance(choice, _Users):
                return choice(tables)
            if choice == "cramers_v":
                most = total(fit()[0]) * max(min(self.model.stratum_shape) - 1, 1)
                return jnp.sqrt(goodness.x2(*fit()) / most)
            return getattr(goodness, choice)(*fit())

        return list(map(values, self.choices))

    def _counts_and_fit(self, tables: jax.Array, watching: Watch) -> tuple[jax.Array, jax.Array]:
        """Both (cells, N), with the cells in the order of the strata."""
        model = self.model
        strata = model.split(tables).reshape(len(tables), model.strata, -1).T
        x = strata.reshape(len(strata), -1)
        fit = x  # The cells that are in no block are fitted exactly.
        if model.is_plain:
            fit = goodness.independent_fit(x.reshape(*model.stratum_shape, -1))
        for block in self._blocks:
            cells, basis = block.cells.T, jnp.array(np.linalg.qr(block.matrix)[0])
            own = x[cells].reshape(len(cells), -1)
            found = goodness.loglinear_fit(own, basis, jnp.array(block.offset), watching)
            fit = fit.at[cells].set(found.reshape(*cells.shape, -1))
        return x.reshape(-1, len(tables)), fit.reshape(-1, len(tables))

    @functools.cached_property
    def _blocks(self) -> tuple["Block", ...]:
        """The sets of cells whose most likely values take iteration, if those are needed."""
        if self.model.is_plain or not any(isinstance(x, str) for x in self.choices):
            return ()
        parameters = max((block.matrix.shape[1] for block in self.model.blocks), default=0)
        if parameters > MAX_PARAMETERS:
            raise ValueError(
                f"A model with {parameters:,} linked parameters is past the limit of "
                f"{MAX_PARAMETERS} for the named statistics."
            )
        return self.model.blocks

    @property
    def _step_operations(self) -> float:
        each = (len(x.cells) * goodness.newton_operations(*x.matrix.shape) for x in self._blocks)
        return self.model.strata * sum(each)

    @functools.cached_property
    def _tile(self) -> int:
        fitting = sum(len(block.cells) * block.matrix.size for block in self._blocks)
        numbers = 4 * math.prod(self.model.shape) + self.model.strata * fitting
        profile = self.place.profile
        brief = _STEP_SECONDS * profile.operations_per_second / max(self._step_operations, 1)
        return max(min(profile.tile(16 * numbers), int(brief)), 1)

    @functools.cached_property
    def _types(self) -> list[jax.ShapeDtypeStruct]:
        with self.place.entered():
            one = jax.ShapeDtypeStruct((1, *self.model.shape), self.place.dtype)
            return jax.eval_shape(self._of_tile, one)


_program = Program(OtherStatistics._of_chunk, static=1)


@dataclasses.dataclass(frozen=True, eq=False)
class _Users:
    """A user's function of one table. As in `jax.jit`, the same object is the same function."""

    function: Callable[[jax.Array], ArrayLike]
    name: str

    def __hash__(self) -> int:
        return id(self.function)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Users) and other.function is self.function

    def __call__(self, tables: jax.Array) -> jax.Array:
        try:
            return jax.vmap(lambda table: jnp.asarray(self.function(table)))(tables)
        except (TypeError, IndexError) as error:
            raise ValueError(
                f"The statistic {quote(self.name)} must take one table and return a number or an "
                f"array, in a way that JAX can trace, with jax.numpy for NumPy. It gave: {error}"
            ) from error
