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


@dataclasses.dataclass(frozen=True)
class Watch:
    """By default nobody is watching, and the loops are plain ones."""

    ask: Callable[[jax.Array], jax.Array] = jnp.isfinite
    """Takes the fraction of the whole work that is done, and says whether to go on."""
    operations: float = math.inf
    """The arithmetic between two questions."""

    def within(self, start: ArrayLike, share: float) -> "Watch":
        """The watch for a `share` of the work, that begins when the fraction `start` is done."""
        return Watch(lambda done: self.ask(start + share * done), self.operations)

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

        def allowed(k: jax.Array, state: State) -> jax.Array | bool:
            if most * cost <= self.operations:
                return True
            fraction = done(k, state) if done else k / most
            due = k % max(int(self.operations / cost), 1) == 0
            return lax.cond(due, self.ask, lambda _: jnp.bool_(True), fraction)

        return lax.while_loop(
            lambda now: (now[0] < min(most, 2**31 - 1)) & ~finished(now[1]) & allowed(*now),
            lambda now: (now[0] + 1, step(*now)),
            (jnp.int32(0), state),
        )[1]

    def repeat(
        self, count: int, step: Callable[[jax.Array, State], State], state: State, *, cost: float
    ) -> State:
        """Take `count` numbered steps, each of `cost` operations."""
        if count * cost <= self.operations:
            return lax.fori_loop(jnp.int32(0), jnp.int32(count), step, state)
        return self.until(lambda _: jnp.bool_(False), step, state, most=count, cost=cost)


UNWATCHED = Watch()
