"""Every shape of confounding against every test, effect and monitor. Any arguments are parts of the shapes' names.

A shape gives the conditions, and a signal in them that both x and y follow, each with standard normal noise. Short
tables get fewer stores and sites.
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit
from threadpoolctl import threadpool_limits

import ci_plugins as cp
from benchmarks.effect_designs import flags, kang_schafer
from benchmarks.timing import header, row

RUNS = 100


def of_normals(width, signal, seen=np.positive):
    return lambda rng, n: (seen(z := rng.normal(size=(n, width))), signal(*z.T))


def jump(rule, seen=np.positive):
    """By three times the noise."""
    return of_normals(3, lambda *z: 3.0 * rule(*z), seen)


def obesity(rng, n):
    height = rng.normal(1.7, 0.1, n)
    weight = height**2 * rng.lognormal(3.28, 0.18, n)
    return np.c_[weight, height], 3.0 * (weight / height**2 > 30)


def rush_hours(rng, n):
    hour, z = rng.integers(24, size=n), rng.normal(size=n)
    return np.c_[hour, z], 3.0 * np.isin(hour, (7, 8, 17, 18)) + z / 2


def own_levels(n_values, rng, n):
    """Whole numbers, each with an effect of its own."""
    code, z = rng.integers(n_values, size=n), rng.normal(size=n)
    return np.c_[code, z], rng.normal(size=n_values)[code] + z / 2


def durations(rng, n):
    start, length = rng.uniform(0, 1000, n), rng.uniform(0, 10, n)
    return np.c_[start, start + length], (length - 5) ** 2 / 5


def own_slopes(rng, n):
    n_sites = 50 if n >= 2000 else 10
    site, z = rng.integers(n_sites, size=n), rng.normal(size=n)
    return {0: pd.Categorical(site), 1: z}, rng.normal(size=n_sites)[site] * z


def agreeing_flags(rng, n):
    z = rng.integers(2, size=(n, 6))
    return z, 2.0 * (z[:, 0] == z[:, 1])


def long_tails(rng, n):
    z = rng.standard_cauchy((n, 2))
    return z, np.arcsinh(z).sum(axis=1)


def warped(rng, n):
    frame = kang_schafer(rng, n).frame
    return frame.filter(like="z").to_numpy(), frame.y.to_numpy() / 36


SHAPES = {
    "a line": of_normals(2, lambda a, b: a - b / 2),
    "a faint square": of_normals(2, lambda a, b: a + 0.1 * a**2),
    "a square": of_normals(1, lambda a: a**2 / 2),
    "a wave": of_normals(2, lambda a, b: np.sin(2 * a)),
    "three waves": of_normals(3, lambda *z: np.sin(2 * np.array(z)).sum(axis=0)),
    "a kink and a product": of_normals(2, lambda a, b: np.abs(a) + a * b / 2),
    "a bend along a difference": of_normals(2, lambda a, b: 2 * np.abs(a - b)),
    "a saturating sum of three": of_normals(3, lambda *z: 2 * np.tanh(sum(z))),
    "a saturating sum of six": of_normals(6, lambda *z: 2 * np.tanh(sum(z) / 1.5)),
    "a wave, a product and a kink among 15": of_normals(15, lambda a, b, c, d, *_: np.sin(2 * a) + b * c / 2 + abs(d)),
    "a product among eleven": of_normals(11, lambda a, b, *_: a * b),
    "a product of three": of_normals(3, lambda a, b, c: a * b * c),
    "a product of two flags": agreeing_flags,
    "a curve in a small difference": durations,
    "Cauchy conditions": long_tails,
    "a > 0.3": jump(lambda a, b, c: a > 0.3),
    "three thresholds of a": jump(lambda a, b, c: np.digitize(a, [-0.8, 0.3, 1.1])),
    "a > 0.3 and b < 0.5": jump(lambda a, b, c: (a > 0.3) & (b < 0.5)),
    "any of a, b and c > 1": jump(lambda a, b, c: (a > 1) | (b > 1) | (c > 1)),
    "b's slope where a > 0.3": jump(lambda a, b, c: (a > 0.3) * b),
    "a + b > 0.3": jump(lambda a, b, c: a + b > 0.3),
    "a ratio of two skewed columns > 1.3": jump(lambda a, b, c: a - b > 2 * np.log(1.3), lambda z: np.exp(z / 2)),
    "weight / height² > 30": obesity,
    "two rush hours": rush_hours,
    "a level for each month": partial(own_levels, 12),
    "a level for each hour": partial(own_levels, 24),
    "a level for each of 200 stores, or 30": lambda rng, n: own_levels(200 if n >= 2000 else 30, rng, n),
    "a slope for each of 50 sites, or 10": own_slopes,
    "Kang and Schafer's design": warped,
}


def confounded(name, rng, n, effect=0.0, is_binary=False):
    """x, y and the conditions. A binary x has the signal for its log odds, scaled so that the arms overlap."""
    if is_binary and SHAPES[name] is warped:  # which has a cause of its own
        frame = kang_schafer(rng, n).frame
        return frame[["x", "y", *frame.filter(like="z")]].assign(y=frame.y + 36 * effect * frame.x)
    z, signal = SHAPES[name](rng, n)
    x = flags(rng, (signal - signal.mean()) / max(signal.std(), 1)) if is_binary else signal + rng.normal(size=n)
    return pd.DataFrame({"x": x, "y": signal + effect * x + rng.normal(size=n)}).join(pd.DataFrame(z).add_prefix("z"))


def _tested(test, name, rng, n, effect=0.0):
    frame = confounded(name, rng, n, effect)
    return test(frame)("x", "y", list(frame)[2:])


def _monitored(name, rng, n, effect=0.0):
    frame = confounded(name, rng, n, effect)
    return cp.SequentialTest("x", "y", list(frame)[2:]).update(frame).pvalue


def _shifted(name, rng, n, effect=0.0):
    """y follows v too. In the source alone v goes with x, and the first condition tends to be high."""
    frame, v = confounded(name, rng, 4 * n, effect), rng.normal(size=4 * n)
    conditions, frame = list(frame)[2:], frame.assign(v=v, y=frame.y + v)
    of_x, of_first = (2 * cells.astype(float).rank(pct=True) - 1 for cells in (frame.x, frame.z0))
    source = frame[rng.random(4 * n) < expit(v * of_x + of_first / 2)].loc[n:].head(n)
    return cp.ShiftCorrectedCRT(source, frame.head(n).drop(columns="y"))("x", "y", conditions)


def _estimated(is_binary, name, rng, n, effect=0.0):
    """0 where the 95% set excludes no effect, and else 1, so that it reads as a p-value."""
    frame = confounded(name, rng, n, effect, is_binary)
    return float(cp.effect_confidence_set(frame, "x", "y", adjust=list(frame)[2:]).zero_plausible)


METHODS = {  # each gives a p-value, from a shape's name, a generator, the rows and the effect of x on y
    "CRT": partial(_tested, cp.ModelXCRT),
    "e_value": partial(_tested, cp.EValueCI),
    "monitor": _monitored,
    "shift test": _shifted,
    "effect of a number": partial(_estimated, False),
    "effect of a flag": partial(_estimated, True),
}


def false_findings(method, name, n_rows, runs):
    """The share of runs that find a dependence or an effect at 0.05, or have no answer."""
    rng = np.random.default_rng([n_rows, *name.encode()])  # each shape has noise of its own
    return np.mean([not METHODS[method](name, rng, n_rows) > 0.05 for _ in range(runs)])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    for n_rows in (2000, 300):
        header(f"Both columns follow, on {n_rows:,} rows", *METHODS)
        for name in (name for name in SHAPES if any(part in name for part in sys.argv[1:] or [""])):
            row(name, *(false_findings(method, name, n_rows, RUNS) for method in METHODS))
        print()
