"""The chunks and tiles that an accelerator gets, run on whatever device is present."""

import numpy as np

from jaxrank1 import simulate, solve
from jaxrank1.core import profile
from jaxrank1.models.independence import Independence
from jaxrank1.solver.estimator import Settings
from tests.oracles import HAIR_EYE


def test_results_do_not_depend_on_the_layout():
    tables = np.random.default_rng(0).poisson(3, (5000, 4, 4))

    def results():
        swept = solve(tables[:700], method="levin")
        return solve(tables).pi, swept.pi, simulate(HAIR_EYE, 100, 5000, seed=0).pi

    expected = results()
    with profile.assuming(profile.accelerator()):
        for found, values in zip(results(), expected, strict=True):
            np.testing.assert_allclose(found, values, rtol=1e-12)
        estimator = Settings().estimator(Independence((4, 4)), 2**30)
        sizes = {estimator.slots(2**k) for k in range(1, 30)}
    assert len(sizes) <= 4
    assert max(sizes) > 100_000 > 20_000 > min(sizes)
