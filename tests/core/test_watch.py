import jax
import numpy as np
import pytest
from jax.experimental import io_callback

from jaxrank1.core.two_way import enumeration, local_search, sweep
from jaxrank1.core.two_way.algorithm import solve_stack
from jaxrank1.core.watch import Watch
from tests.oracles import assert_feasible


@pytest.mark.parametrize(
    ("algorithm", "shape"),
    [
        (enumeration.visit_vertices(40, 3), (130, 40, 3)),
        (sweep.planner(9, 9), (2, 9, 9)),
        (local_search.planner(5, 4), (3, 4, 5)),
    ],
)
def test_reports_progress_and_stops_with_a_feasible_result(algorithm, shape):
    tables = np.random.default_rng(0).exponential(size=shape)
    heard, patience = [], np.inf

    def hear(done):
        heard.append(float(done))
        return np.bool_(len(heard) <= patience)

    watch = Watch(lambda done: io_callback(hear, jax.ShapeDtypeStruct((), bool), done), 20_000)
    with jax.enable_x64(True):
        run = jax.jit(lambda x: solve_stack(algorithm, x, watch=watch))
        whole, questions = jax.device_get(run(tables)), len(heard)
        assert whole.converged.all()
        assert (heard[0], heard[-1]) == (0, pytest.approx(1))
        assert np.diff(heard).max() < 0.5
        for patience in (0, 2, questions // 2):
            heard.clear()
            cut = jax.device_get(run(tables))
            assert len(heard) <= patience + 10
            assert not cut.converged.all()
            assert_feasible(tables, cut)
            np.testing.assert_array_equal(cut.pi[cut.converged], whole.pi[cut.converged])


def test_brief_work_asks_nothing():
    def refuse(_):
        pytest.fail("A brief program should hold no question.")

    run = jax.jit(lambda x: solve_stack(sweep.planner(3, 3), x, watch=Watch(refuse, 1e8)))
    assert run.eval_shape(np.ones((2000, 3, 3), np.float32)).pi.shape == (2000,)
