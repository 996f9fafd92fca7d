"""Pupils in schools: a programme that whole schools took up does nothing, and only `cluster=` shows that."""

import numpy as np
import pandas as pd

import ci_plugins as cp

rng = np.random.default_rng(0)
school = np.repeat(np.arange(60), rng.integers(20, 120, 60))
programme, climate = rng.integers(2, size=60)[school], rng.normal(size=60)[school]
background = 0.5 * rng.normal(size=60)[school] + rng.normal(size=len(school))
homework = 0.5 * background + rng.normal(size=len(school))
score = 0.4 * background + 0.4 * homework + climate + rng.normal(size=len(school))
pupils = pd.DataFrame(
    {"school": school, "programme": programme, "background": background, "homework": homework, "score": score}
)

print(*cp.ModelXCRT.validate_data(pupils), sep="\n")
print("\nAs if each pupil were drawn alone:")
print(cp.effect_confidence_set(pupils, "programme", "score", adjust=["background"]).intervals)

found = cp.discover(pupils, cluster="school", tiers=[["programme", "background"], ["homework"], ["score"]])
print("", found, found.effect("programme", "score"), sep="\n\n")
