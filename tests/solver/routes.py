"""Running a chosen route, as `solve` runs the one that it chooses."""

from jaxrank1.models.options import ModelOptions
from jaxrank1.solver.batch import read_batch
from jaxrank1.solver.estimator import Estimator, Settings
from jaxrank1.solver.solve import fit_batch


def solve_by(route, tables):
    class Chosen(Settings):
        def estimator(self, model, count):
            return Estimator(model, route, route[0].place)

    return fit_batch(read_batch(tables, ModelOptions(), None), Chosen())
