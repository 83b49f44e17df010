"""Pure, traceable solvers and a sampler, for your own `jit`, `vmap`, `grad` and `shard_map`."""

from jaxrank1.core.random.multinomial import multinomial
from jaxrank1.core.two_way.exact import exact
from jaxrank1.core.two_way.local_search import local
from jaxrank1.core.two_way.solution import Solution
from jaxrank1.core.two_way.sweep import levin
from jaxrank1.core.two_way.two_columns import closed_form

__all__ = ["Solution", "closed_form", "exact", "levin", "local", "multinomial"]
