"""From tables and a model to a `Fit`: the choice of method, the solvers and their driver."""
