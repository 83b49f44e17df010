"""Print examples/commuters.csv, a simulated survey with strata, clusters and weights."""

import numpy as np
import pandas as pd

TOWNS, EACH = 40, 25
rng = np.random.default_rng(1)
town = np.arange(TOWNS).repeat(EACH)
urban, wealth, mood = rng.normal(size=(3, TOWNS))[:, town]


def answer(levels, score=0):
    """Equally common levels, in the order of the score with noise."""
    return pd.qcut(score + rng.normal(size=len(town)), len(levels), levels)


home = answer(["house", "terrace", "flat"], urban)
people = pd.DataFrame(
    {
        "region": np.array(["north", "east", "south", "west"])[town // 10],
        "town": town % 10 + 1,
        "weight": (rng.lognormal(0, 0.3, len(town)) * np.where(home == "flat", 180, 100)).round(),
        "age": rng.integers(18, 68, len(town)),
        "sex": answer(["f", "m"]),
        "home": home,
        "travel": answer(["car", "train", "bus", "bike"], 0.7 * urban + 0.4 * home.codes),
        "income": (income := answer(["low", "middle", "high"], 0.8 * wealth)),
        "degree": answer(["no", "yes"], 0.6 * income.codes),
        "content": answer(["no", "partly", "yes"], mood),
    }
)
people["income"] = people.income.mask(rng.random(len(town)) < 0.08)
print(people.to_csv(index=False, float_format="%.0f"), end="")
