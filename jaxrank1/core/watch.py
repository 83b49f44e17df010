"""How a long kernel tells the host how far it is, and learns that it should stop.

A running program can't be interrupted, so its long loops ask. A kernel that is told to stop still
returns a feasible solution, and the host knows not to call that proven.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import ArrayLike

State = TypeVar("State")

_MOST_STEPS = 2**31 - 1


@dataclasses.dataclass(frozen=True)
class Watch:
    """By default nobody is watching, and the loops are plain ones."""

    ask: Callable[[jax.Array], jax.Array] = jnp.isfinite
    """Takes the fraction of the whole work that is done, and says whether to go on.

    Once it has said no it must keep to that, since each of the nested loops asks for itself.
    """
    operations: float = math.inf
    """The arithmetic between two questions."""

    def within(self, start: ArrayLike, share: ArrayLike) -> "Watch":
        """The watch for a `share` of the work, that begins when the fraction `start` is done."""
        return Watch(lambda done: self.ask(done * share + start), self.operations)

    def over(self, cost: float) -> "Watch":
        """The watch for work of about `cost` operations. Brief work goes unwatched."""
        return self if cost > self.operations else UNWATCHED

    def until(
        self,
        finished: Callable[[State], jax.Array],
        step: Callable[[jax.Array, State], State],
        state: State,
        *,
        most: int,
        cost: float,
        done: Callable[[jax.Array, State], jax.Array] | None = None,
    ) -> State:
        """Take at most `most` numbered steps, each of `cost` operations, until `finished`."""
        return self._while(
            lambda k, state: (k < min(most, _MOST_STEPS)) & ~finished(state),
            step,
            state,
            done or (lambda k, _: k / float(most)),
            self.over(most * cost).operations / max(cost, 1),
        )

    def repeat(
        self,
        count: int | jax.Array,
        step: Callable[[jax.Array, State], State],
        state: State,
        *,
        cost: float,
    ) -> State:
        """Take `count` numbered steps, each of `cost` operations."""
        watch = self.over(count * cost) if isinstance(count, int) else self
        period = watch.operations / max(cost, 1)
        return self._while(lambda k, _: k < count, step, state, lambda k, _: k / count, period)

    def _while(
        self,
        wanted: Callable[[jax.Array, State], jax.Array],
        step: Callable[[jax.Array, State], State],
        state: State,
        done: Callable[[jax.Array, State], jax.Array],
        period: float,
    ) -> State:
        def run(k: jax.Array, state: State, stop: jax.Array | None) -> tuple[jax.Array, State]:
            return lax.while_loop(
                lambda now: wanted(*now) if stop is None else wanted(*now) & (now[0] < stop),
                lambda now: (now[0] + 1, step(*now)),
                (k, state),
            )

        def ask_and_run(
            now: tuple[jax.Array, State, jax.Array],
        ) -> tuple[jax.Array, State, jax.Array]:
            k, state, _ = now
            going = self.ask(done(k, state))
            steps = jnp.minimum(int(min(max(period, 1), _MOST_STEPS)), _MOST_STEPS - k)
            return *run(k, state, k + steps * going), going

        if period == math.inf:
            return run(jnp.int32(0), state, None)[1]
        # Two loops, since a branch in each step would make an accelerator wait for the host.
        start = (jnp.int32(0), state, jnp.bool_(True))
        return lax.while_loop(lambda now: now[2] & wanted(*now[:2]), ask_and_run, start)[1]


UNWATCHED = Watch()
