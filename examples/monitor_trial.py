"""Watch a simulated trial week by week, stop and save it, and carry on with a second cohort."""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

import ci_plugins as cp

rng = np.random.default_rng(0)
coin = cp.KnownLaw("dose", [], lambda z: stats.bernoulli(0.5), baseline=["age"])


def patients(n):
    age, dose = rng.uniform(20, 80, n), rng.integers(2, size=n)
    return pd.DataFrame({"age": age, "dose": dose, "recovered": rng.random(n) < expit(0.6 * dose + (50 - age) / 20)})


def watch(monitor, weeks):
    for _ in range(weeks):
        if monitor.update(patients(25)).rejected:
            break
    print(monitor)


print("The first cohort, until the money runs out:")
monitor = cp.SequentialTest("dose", "recovered", ["age"], law=coin, alpha=0.05)
watch(monitor, weeks=6)
monitor.save("trial.monitor")

print("\nA second cohort, until the evidence is in:")
monitor = cp.SequentialTest.load("trial.monitor", law=coin)
watch(monitor, weeks=100)
monitor.plot("evidence.png")
