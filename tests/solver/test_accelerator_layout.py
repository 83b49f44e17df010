"""The chunks and tiles that an accelerator gets, run on whatever device is present."""

import numpy as np

from jaxrank1 import simulate, solve
from jaxrank1.core import profile
from jaxrank1.core.two_way import enumeration
from jaxrank1.solver import batches, devices
from tests.oracles import HAIR_EYE


def test_results_do_not_depend_on_the_layout(monkeypatch):
    tables = np.random.default_rng(0).poisson(3, (5000, 4, 4))

    def results():
        swept = solve(tables[:700], method="levin")
        return solve(tables).pi, swept.pi, simulate(HAIR_EYE, 100, 5000, seed=0).pi

    expected = results()
    monkeypatch.setattr(profile, "current", profile.accelerator)
    monkeypatch.setattr(devices.Place, "on_cpu", False)
    for found, values in zip(results(), expected, strict=True):
        np.testing.assert_allclose(found, values, rtol=1e-12)

    place, algorithm = devices.choose_place(None), enumeration.planner(4, 4)
    sizes = {batches.chunk_size(algorithm, (4, 4), 2**k, place) for k in range(1, 30)}
    assert len(sizes) <= 4
    assert max(sizes) > 100_000 > 20_000 > min(sizes)
