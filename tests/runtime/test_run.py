import _thread
import gc
import threading

import jax
import jax.extend
import numpy as np
import pytest

import jaxrank1
from jaxrank1.runtime import programs
from jaxrank1.runtime.chunks import in_chunks
from jaxrank1.runtime.place import choose_place
from jaxrank1.runtime.run import Run
from tests.oracles import HAIR_EYE

RNG = np.random.default_rng(0)
# Each would take minutes or hours.
LONG_CALLS = {
    "sweep": lambda **x: jaxrank1.solve(RNG.exponential(size=(21, 21)), method="levin", **x),
    "tensor": lambda **x: jaxrank1.solve_multiway(RNG.exponential(size=(7, 7, 6)), **x),
    "draws": lambda **x: jaxrank1.simulate(HAIR_EYE, 592, 2**30, **x),
}


@pytest.mark.parametrize("call", LONG_CALLS)
def test_a_long_call_shows_progress_and_hears_ctrl_c(call, monkeypatch, capsys):
    show, standings = Run.show, []

    def interrupt_once_under_way(run):
        show(run)
        with run._lock:
            standings.append(run._root._standing()[0])
        if standings[-1] > 0 and not any(standings[:-1]):
            _thread.interrupt_main()

    monkeypatch.setattr(Run, "show", interrupt_once_under_way)
    before = threading.active_count()
    with pytest.raises(KeyboardInterrupt) as caught:
        LONG_CALLS[call](progress=True)
    assert 0 < standings[-1] < 0.5
    assert "to go" in capsys.readouterr().err
    assert threading.active_count() <= before + 1  # tqdm's monitor.
    if call != "draws":
        fit = caught.value.fit
        assert not fit.certified
        assert 0 < fit.pi < fit.upper_bound
        assert (np.asarray(fit.residual) >= 0).all()


def test_a_time_limit_and_a_silent_bar_hold_for_a_tensor(capsys):
    fit = LONG_CALLS["tensor"](time_limit=0.3, progress=False)
    assert 0 < fit.pi < fit.upper_bound
    assert not fit.certified
    assert capsys.readouterr() == ("", "")


def test_time_that_a_piece_leaves_goes_to_the_others(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(programs.clock, "now", lambda: now[0])
    with Run.of_call(4, False, time_limit=8) as run:
        with run.piece(1) as first:
            now[0] = 0.5
            assert first.time_used == 0.25
        with run.piece(1, threads=2) as second:
            now[0] = 3
            assert second.time_used == 0.5
        with run.piece(2) as last:
            now[0] = 8
            assert last.time_used == 1


def test_the_clock_stands_still_during_compilation():
    with programs.clock.paused():
        before = programs.clock.now()
        with programs.clock.paused():
            threading.Event().wait(0.01)
        assert programs.clock.now() == before
    assert programs.clock.now() > before


def test_the_earliest_error_is_raised_and_stops_the_rest():
    def work(chunk, run):
        done.append(chunk.start)
        if chunk.start in (3, 4):
            raise ValueError(chunk.start)

    done = []
    with pytest.raises(ValueError, match="3"):
        in_chunks(work, 10**6, 1, choose_place(), Run(), operations=1)
    assert len(done) < 1000


def test_programs_that_are_no_longer_kept_are_freed(monkeypatch):
    monkeypatch.setattr(programs, "_slots", type(programs._slots)())
    monkeypatch.setattr(programs, "MOST_KEPT", 2)
    backend = jax.extend.backend.get_backend()

    def alive_after(sizes):
        for size in sizes:
            assert np.asarray(program(np.ones(size, np.float32))) == size
        gc.collect()
        return len(backend.live_executables())

    program = programs.Program(lambda x: jax.numpy.cumsum(x)[-1:])
    full = alive_after(range(1, 2 + 2 * jax.local_device_count()))
    assert alive_after(range(100, 106)) <= full
