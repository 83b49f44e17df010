"""Print examples/exam.csv, a simulated test in which two items are biased."""

import numpy as np
import pandas as pd

PEOPLE, ITEMS = 3000, 12
rng = np.random.default_rng(1)
focal = np.arange(PEOPLE) % 2
ability = rng.normal(-0.3 * focal)
logits = 1.2 * (ability[:, None] - np.linspace(-1, 1, ITEMS))
logits[:, 3] -= 1.0 * focal  # Harder for the focal group at every level.
logits[:, 7] *= np.where(focal, 0.1, 1.6)  # It tells little about the focal group's ability.
right = rng.logistic(size=logits.shape) < logits

people = pd.DataFrame(right.astype(int), columns=[f"q{k + 1}" for k in range(ITEMS)])
people.insert(0, "group", np.array(["A", "B"])[focal])
people["band"] = pd.qcut(right.sum(1), 5, labels=False) + 1
print(people.to_csv(index=False), end="")
