"""The shift-corrected CRT: the publication's design, designs of our own, and speed."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

import ci_plugins as cp
from benchmarks.designs import draw_classes
from benchmarks.nulls import level, power
from benchmarks.timing import best_time, duration, header, row

Z = [f"z{j}" for j in range(5)]
X_SLOPES = np.array([0, -1, 0.5, -0.5, 1])
V_SLOPES = np.array([-1, -0.5, 0, 1, 1.5]), np.array([1, -1, 0.5, -0.5, -1])
LAW = cp.KnownLaw("x", Z, lambda z: stats.norm(z.to_numpy() @ X_SLOPES, 1))


def publication(beta, is_null, rng, sizes=(500, 2000)):
    """The source, the target and the true weights."""
    effects, frames = (1, 0) if is_null else (0, 2), []
    for side, n in enumerate(sizes):
        z = rng.normal(0.1 * side, size=(n, 5))
        x = z @ X_SLOPES + rng.normal(size=n)
        v = z @ V_SLOPES[side] + effects[side] * x + 5 * rng.normal(size=n)
        frames.append(pd.DataFrame(z, columns=Z).assign(x=x, v=v, y=z.sum(axis=1) ** 2 + beta * v + rng.normal(size=n)))
    source, z = frames[0], frames[0][Z].to_numpy()
    log_densities = [
        -((z - 0.1 * side) ** 2).sum(axis=1) / 2 - (source.v - z @ V_SLOPES[side] - effects[side] * source.x) ** 2 / 50
        for side in (0, 1)
    ]
    return source, frames[1].drop(columns="y"), np.exp(log_densities[1] - log_densities[0]).to_numpy()


def importance_resampling(source, target, weights):
    """The plain CRT on rows kept with a chance that is proportional to their weight, up to its 95th percentile."""
    kept = np.random.default_rng(len(source)).random(len(source)) < weights / np.quantile(weights, 0.95)
    return cp.ModelXCRT(source[kept], laws=[LAW], learner="linear")


def with_true_weights(**options):
    return lambda source, target, weights: cp.ShiftCorrectedCRT(source, target, weights=weights, laws=[LAW], **options)


TESTS = {
    "plain CRT on the source": lambda source, target, weights: cp.ModelXCRT(source, laws=[LAW], learner="linear"),
    "importance resampling": importance_resampling,
    "csPCR, the publication's score": with_true_weights(procedure="cspcr", score=lambda x, y, z: x * y),
    "csPCR": with_true_weights(procedure="cspcr"),
    "csPCR, enhanced by V": with_true_weights(procedure="cspcr_enhanced", surrogate="v"),
    "csPCR, enhanced": with_true_weights(procedure="cspcr_enhanced"),
    "doubly robust": with_true_weights(),
    "every default": lambda source, target, weights: cp.ShiftCorrectedCRT(source, target),
}


def publication_rate(make_test, beta, is_null, runs):
    rng = np.random.default_rng(0)
    found = [make_test(*publication(beta, is_null, rng))("x", "y", Z) for _ in range(runs)]
    return level(found) if is_null else power(found)


def population(name, in_target, n, effect, rng):
    """x reaches y only through v, and does so in the source. `effect` is how much it does in the target."""
    z, group = (
        rng.normal(0.3 * in_target, size=n),
        rng.choice(3, n, p=[0.5, 0.3, 0.2] if in_target else [0.3, 0.3, 0.4]),
    )
    x = (
        z / 2
        + (group == 1)
        + rng.normal(size=n) * (0.5 if name == "wrong weights, X half as spread" and not in_target else 1)
    )
    if name == "binary X and Y":
        x = (rng.random(n) < expit(z + (group == 1))).astype(int)
    elif name == "categorical X and Y":
        x = draw_classes(np.outer(z, [0, 0.5, -0.5]), rng)
    v = z / 2 + (effect if in_target else 0.5) * (x - 0.5) + rng.normal(size=n)
    y = v + z + rng.normal(size=n)
    if name == "binary X and Y":
        y = (rng.random(n) < expit(1.5 * v + z)).astype(int)
    elif name == "categorical X and Y":
        y = draw_classes(np.outer(v + z / 2, [0, 1, -1]), rng)
    elif name == "wrong outcome model":
        y = 2 * np.sin(1.5 * v) + np.abs(z) + np.exp(v / 2) + rng.normal(size=n)
    return pd.DataFrame({"x": x, "y": y, "z": z, "group": group, "v": v})


def own(name, rng, effect=0.0):
    source = population(name, False, 600, effect, rng)
    target = population(name, True, 80 if name == "a target of 80 rows" else 1500, effect, rng)
    lacking = {"the target lacks Z too": ["y", "z"], "the target lacks X too": ["y", "x"]}.get(name, ["y"])
    for column in lacking[1:]:  # it follows from a shared cause, in the same way on both sides
        for frame in (source, target):
            frame["cause"] = frame[column]
            frame[column] += rng.normal(size=len(frame)) * (0.5 if column == "x" else 0.05)
    options = {"weights": np.ones(len(source))} if name.startswith("wrong weights") else {}
    return source, target.drop(columns=lacking), options


OWN = (
    "binary X and Y",
    "categorical X and Y",
    "wrong weights, X half as spread",
    "wrong outcome model",
    "a target of 80 rows",
    "the target lacks Z too",
    "the target lacks X too",
)


def own_rate(name, effect, runs, **more):
    rng, found = np.random.default_rng(0), []
    for _ in range(runs):
        source, target, options = own(name, rng, effect)
        found.append(cp.ShiftCorrectedCRT(source, target, **options, **more)("x", "y", ["z", "group"]))
    return power(found) if effect else level(found)


def power_without_shift(runs):
    rng, found = np.random.default_rng(0), []
    for _ in range(runs):
        source, target = (population("", True, n, 0.17, rng) for n in (500, 2000))
        tests = cp.ShiftCorrectedCRT(source, target.drop(columns="y")), cp.ModelXCRT(source, learner="linear")
        found.append([test("x", "y", ["z", "group"]) for test in tests])
    return [power(own) for own in np.transpose(found)]


def speed():
    header("Source and target rows", "csPCR, given weights", "Default, first query", "Default, a later query")
    for sizes in ((500, 2000), (50_000, 50_000), (500_000, 500_000)):
        tables = publication(0.4, False, np.random.default_rng(0), sizes)
        times = [
            best_time(lambda name=name, tables=tables: TESTS[name](*tables)("x", "y", Z))[0]
            for name in ("csPCR", "every default")
        ]
        test = cp.ShiftCorrectedCRT(*tables[:2])
        test("x", "y", Z)
        row(
            "{:,} and {:,}".format(*sizes),
            *map(duration, [*times, best_time(partial(test, "z0", "y", ["x", *Z[1:]]), 1)[0]]),
        )


def rates(runs=2000, default_runs=300):
    header("Test", "Level, β = 0.4", "Level, β = 1", "Power, β = 0.2", "0.4", "1")
    for name, make_test in TESTS.items():
        n_runs = default_runs if name in ("doubly robust", "every default") else runs
        nulls = [publication_rate(make_test, beta, True, n_runs) for beta in (0.4, 1)]
        row(name, *nulls, *(publication_rate(make_test, beta, False, n_runs // 4) for beta in (0.2, 0.4, 1)))
    print()
    header("Design", "Level", "Power")
    for name in OWN:
        row(name, own_rate(name, 0.0, default_runs), own_rate(name, 0.4, default_runs // 4))
    print(
        "\nPower with no shift: {:.3f}, against the plain CRT's {:.3f}".format(*power_without_shift(default_runs // 2))
    )


if __name__ == "__main__":
    speed()
    print()
    rates()
