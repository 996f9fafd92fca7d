"""A drug goes with the outcome in one simulated hospital. Does it in another, where no outcome was recorded?"""

import numpy as np
import pandas as pd

import ci_plugins as cp

rng = np.random.default_rng(0)


def hospital(n, mean_age, uptake):
    """The outcome follows the marker alike in both. Only where the drug is taken up does it move the marker."""
    age = rng.normal(mean_age, 10, n)
    drug = age / 20 + rng.normal(size=n)
    marker = uptake * (drug - 2.5) + rng.normal(size=n)
    return pd.DataFrame({"age": age, "drug": drug, "marker": marker, "outcome": marker - age / 20 + rng.normal(size=n)})


source, target = hospital(1000, 50, uptake=0.5), hospital(3000, 54, uptake=0).drop(columns="outcome")
test = cp.ShiftCorrectedCRT(source, target=target)
print("In the source:", cp.ModelXCRT(source).result("drug", "outcome", ["age"]), sep="\n")
print("\nIn the target:", test.result("drug", "outcome", ["age"]), sep="\n")
print("", test.balance().round(2), cp.discover(source, test=test), sep="\n\n")
test.plot_balance("balance.png")
