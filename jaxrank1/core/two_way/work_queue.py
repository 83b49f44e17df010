"""Jobs of unequal length on a fixed number of vector lanes, so that none waits for the slowest."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from jaxrank1.core.lanes import materialise
from jaxrank1.core.watch import Watch

Inputs = TypeVar("Inputs")
State = TypeVar("State")
Scratch = TypeVar("Scratch")


class Schedule(NamedTuple):
    """The size of a queue's work."""

    jobs: int
    lanes: int
    burst: int
    """The steps between two looks at the lanes."""
    usual_steps: int
    """Of one job."""
    most_steps: int
    step_cost: float
    """The arithmetic for one step of one job."""


class _Lanes(NamedTuple):
    job: jax.Array
    """The job in each lane. A number past the last means that the lane is idle."""
    fresh: jax.Array
    handed_out: jax.Array
    state: Any
    scratch: Any
    results: jax.Array


def drain(
    begin: Callable[[jax.Array], tuple[Inputs, State]],
    step: Callable[[Inputs, State, Scratch, Watch], tuple[State, Scratch]],
    outcome: Callable[[State], tuple[jax.Array, jax.Array]],
    schedule: Schedule,
    watch: Watch,
    scratch: Scratch,
) -> jax.Array:
    """The results (K, jobs) of all jobs. Every array has its lanes on the last axis.

    `begin` gives the inputs and first state of the jobs with these numbers. After each burst of
    steps, `outcome` says which are done and gives results (K, lanes), and finished lanes take
    the next jobs. A step must leave a finished job's results as they are. A job that was not
    begun when `watch` stopped the work gives zeros. `scratch` passes from job to job as it is.
    """
    jobs, lanes, burst, usual_steps, most_steps, step_cost = schedule

    def fraction(bursts: jax.Array, now: _Lanes) -> jax.Array:
        """Until the first jobs end, the steps so far are all there is to go by."""
        ended = (now.handed_out - lanes) / jobs
        guess = jnp.tanh(bursts * (burst * lanes / (jobs * usual_steps)))
        return jnp.minimum(jnp.maximum(ended, 0.9 * guess), 1)

    def run_burst(k: jax.Array, now: _Lanes) -> _Lanes:
        inside = watch.within(fraction(k, now), 0)
        inputs, first = begin(jnp.minimum(now.job, jobs - 1))
        state = jax.tree.map(
            lambda new, old: jnp.where(jnp.broadcast_to(now.fresh, old.shape), new, old),
            first,
            now.state,
        )
        inputs = materialise(inputs)
        state, scratch = lax.fori_loop(
            0, burst, lambda _, x: step(inputs, x[0], x[1], inside), (state, now.scratch)
        )
        done, result = outcome(state)
        results = now.results.at[now.job].set(result.T, mode="drop", wrap_negative_indices=False)
        rank = materialise(jnp.cumsum(done, dtype=jnp.int32))
        job = jnp.where(done, now.handed_out + rank - 1, now.job)
        return _Lanes(job, done, now.handed_out + rank[-1], state, scratch, results)

    numbers = jnp.arange(lanes, dtype=jnp.int32)
    state = begin(numbers)[1]
    result = outcome(state)[1]
    # Made from the data, so that under shard_map the loop's state varies by device from the start.
    zero = jnp.zeros_like(result, jnp.int32, shape=())
    blank = jnp.zeros_like(result, shape=(jobs, len(result)))
    start = _Lanes(numbers + zero, numbers + zero < 0, lanes + zero, state, scratch, blank)
    most = (jobs // lanes + 2) * (most_steps // burst + 1)
    cost = burst * lanes * step_cost
    return watch.until(
        lambda now: now.job.min() >= jobs, run_burst, start, most=most, cost=cost, done=fraction
    ).results.T
