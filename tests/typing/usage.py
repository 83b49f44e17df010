"""mypy checks this file with the package. An `ignore` that it does not need is an error."""

import numpy as np
import pandas as pd

import jaxrank1

fit: jaxrank1.Fit = jaxrank1.solve([[4, 1], [1, 4]], free="diagonal", dtype=np.float64)
frame: pd.DataFrame = jaxrank1.bootstrap({"a": pd.DataFrame()}, n=100, seed=1).to_frame()
width = float(fit.upper_bound - fit.pi)

jaxrank1.sovle(np.eye(2))  # type: ignore[attr-defined]
jaxrank1.solve(np.eye(2), method="best")  # type: ignore[arg-type]
jaxrank1.bootstrap(np.eye(2), n_resample=9)  # type: ignore[call-arg]
print(fit.pi_start)  # type: ignore[attr-defined]
