"""A simulated trial whose propensity is known by design, through `discover`."""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

import ci_plugins as cp

rng, n = np.random.default_rng(0), 1500
age, sex = rng.uniform(20, 80, n), rng.choice(["female", "male"], n)
dose = rng.binomial(1, expit((age - 50) / 15))  # the protocol favours older patients
marker = dose + 0.7 * (sex == "male") + rng.standard_t(4, n)
recovered = rng.random(n) < expit(marker - (age - 30) / 25)
frame = pd.DataFrame({"age": age, "sex": sex, "dose": dose, "marker": marker, "recovered": recovered})

law = cp.KnownLaw("dose", ["age"], lambda z: stats.bernoulli(expit((z["age"] - 50) / 15)), baseline=["sex"])
test = cp.ModelXCRT(frame, laws=[law])
print(cp.discover(frame, test=test, tiers=[["age", "sex"], ["dose"], ["marker"], ["recovered"]]))

print("\nGiven what was measured before the dose, the protocol is the law:")
print(test.result("dose", "marker", ["age", "sex"]))
print("\nGiven an effect of the dose it no longer is, so a law is fitted:")
print(test.result("dose", "recovered", ["age", "marker"]))
