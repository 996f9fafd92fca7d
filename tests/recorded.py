"""Answers on a spread of tables, recorded so that no change of arithmetic goes unnoticed.

`python -m tests.recorded GROUP ...` records those groups afresh. Raise the test's `arithmetic_version` with it.
"""

import json
import sys
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
from sklearn.datasets import load_diabetes, load_wine
from sklearn.linear_model import LogisticRegression, Ridge

import ci_plugins as cp
from benchmarks import crt_designs, shift
from benchmarks.designs import mixed_table
from benchmarks.nulls import pairing

FILE = Path(__file__).with_name("stored") / "answers.json"


@cache
def tables():
    """Cells are rounded, so that the last bit of a simulation never changes a column's fingerprint."""
    rng = np.random.default_rng(0)
    holed = mixed_table(9, 1500, seed=1)[0]
    kinds, options = pairing("ordinal", "count", rng, n=400, effect=0.2)
    frames = {
        "election": (pd.read_csv(Path(__file__).parents[1] / "examples/election.csv"), {"tv_news": "count"}),
        "wine": (load_wine(as_frame=True).frame.iloc[:, 5:], None),
        "diabetes": (load_diabetes(as_frame=True, scaled=False).frame.drop(columns=["s1", "s2"]), None),
        "affairs": (sm.datasets.fair.load_pandas().data.iloc[::3], {"religious": "ordinal"}),
        "holed": (holed.mask(rng.random(holed.shape) < [0.1, 0, 0] * 3), None),
        "kinds": (kinds.assign(site=rng.choice(list("abcdefgh"), 400), w=rng.random(400)), options["types"]),
    }
    return {name: (frame.round(4), types) for name, (frame, types) in frames.items()}


def figures(result):
    return [result.status, result.n_used, result.dof, result.statistic, result.log_pvalue]


def queries(test_class, n_queries=15, **options):
    rng = np.random.default_rng(0)
    for name, (frame, types) in tables().items():
        test = test_class(frame, types=types, **options)
        for _ in range(n_queries):
            x, y, *z = frame.columns[rng.permutation(frame.shape[1])[: rng.integers(2, 6)]]
            yield f"{name}: {x}, {y} | {', '.join(z)}", figures(test.result(x, y, z))


def known_laws(test_class, **options):
    rng = np.random.default_rng(0)
    for name, design in list(crt_designs.KNOWN.items())[::2]:
        frame, own = design(rng)
        yield name, figures(test_class(frame.round(4), **own, **options).result("x", "y", "z"))


def unlabeled(test_class):
    for name, (frame, types) in tables().items():
        x, y, *z = frame.columns[:4]
        test = test_class(frame[::2], types=types, unlabeled=frame[1::2].drop(columns=y), learner="linear")
        yield name, figures(test.result(x, y, z))


def shifted(**options):
    rng = np.random.default_rng(0)
    for name in shift.OWN:
        source, target, own = shift.own(name, rng, 0.2)
        test = cp.ShiftCorrectedCRT(source.round(4), target.round(4), **own | options)
        yield name, [*figures(test.result("x", "y", ["z", "group"])), test.effective_n]


def graphs(algorithm):
    for name, (frame, types) in tables().items():
        found = cp.discover(frame, algorithm, "regression_ci", types=types, max_depth=3, progress=False)
        for source, target, kind, pvalue in found.edges[["source", "target", "kind", "pvalue"]].to_numpy():
            yield f"{name}: {source}, {target}", [kind, float(np.log(max(pvalue, 1e-300)))]


def effects():
    for name, cause, effect, options in (
        ("election", "education", "income", {"contrast": ("school", "degree")}),
        ("election", "age", "vote", {}),
        ("diabetes", "bmi", "target", {}),
        ("diabetes", "sex", "s3", {}),
        ("kinds", "z", "y", {}),
    ):
        frame, types = tables()[name]
        options |= {"algorithm": "pc", "test": "regression_ci", "types": types, "n_searches": 8, "progress": False}
        found = cp.effect_confidence_set(frame, cause, effect, **options)
        yield f"{name}: {cause}, {effect}", [found.zero_plausible, *np.ravel(found.intervals).tolist()]


def equal_variances():
    frame = mixed_table(5, 300, seed=0, label_share=0)[0].round(4)
    for method in ("exact", "exact_pair", "lrt", "lrt_heuristic", "split_lrt"):
        for row in cp.effect_confidence_sets(frame, method).head(6).itertuples():
            yield f"{method}: {row.cause}, {row.effect}", [bool(row.zero_plausible), *np.ravel(row.intervals).tolist()]


GROUPS = {
    "regression": partial(queries, cp.RegressionCI, 30),
    "crt, linear": partial(queries, cp.ModelXCRT, learner="linear"),
    "crt, splines": partial(queries, cp.ModelXCRT, learner="spline"),
    "crt, estimators": partial(queries, cp.ModelXCRT, 3, learner=Ridge()),
    "crt, draws": partial(queries, cp.ModelXCRT, 3, learner="linear", n_resamples=199),
    "crt, known laws": partial(known_laws, cp.ModelXCRT, learner="linear"),
    "crt, known laws and splines": partial(known_laws, cp.ModelXCRT, learner="spline", n_resamples=199),
    "crt, unlabeled": partial(unlabeled, cp.ModelXCRT),
    "e-values, linear": partial(queries, cp.EValueCI, 5, learner="linear"),
    "e-values, splines": partial(queries, cp.EValueCI, 3, learner="spline"),
    "e-values, known laws": partial(known_laws, cp.EValueCI, learner="linear", form="both"),
    "e-values, unlabeled": partial(unlabeled, cp.EValueCI),
    "shift": shifted,
    "shift, a classifier": partial(shifted, weights=LogisticRegression(tol=1e-10)),
    "shift, cspcr": partial(shifted, procedure="cspcr"),
    "shift, cspcr enhanced": partial(shifted, procedure="cspcr_enhanced"),
    "pc": partial(graphs, "pc"),
    "fci": partial(graphs, "fci"),
    "effects": effects,
    "equal variances": equal_variances,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    answers = json.loads(FILE.read_text()) if FILE.exists() else {}
    answers |= {group: dict(GROUPS[group]()) for group in sys.argv[1:] or GROUPS}
    lines = (f"{json.dumps(group)}: {json.dumps(answers[group])}" for group in GROUPS)
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
