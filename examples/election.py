"""Run causal-learn's own `pc` and `fci` on a real mixed table, and print the edges by name."""

import contextlib
import io

import numpy as np
import pandas as pd
import statsmodels.api as sm
from causallearn.search.ConstraintBased.FCI import fci
from causallearn.search.ConstraintBased.PC import pc

import ci_plugins  # noqa: F401  registers "regression_ci"


def election():
    """The 1996 American National Election Study, as statsmodels ships it. election.csv is this table."""
    survey = sm.datasets.anes96.load_pandas().data
    return pd.DataFrame(
        {
            "age": survey.age.astype(int),
            "education": np.select([survey.educ <= 3, survey.educ <= 5], ["school", "some college"], "degree"),
            "income": survey.income.astype(int),  # one of 24 brackets
            "town_size": survey.logpopul.round(2),
            "tv_news": survey.TVnews.astype(int),  # days a week
            "ideology": np.select([survey.selfLR <= 3, survey.selfLR == 4], ["liberal", "moderate"], "conservative"),
            "party": np.select([survey.PID <= 1, survey.PID <= 4], ["Democrat", "independent"], "Republican"),
            "vote": np.where(survey.vote == 1, "Dole", "Clinton"),
        }
    )


if __name__ == "__main__":
    frame = election()
    options = {"node_names": list(frame.columns), "show_progress": False, "types": {4: "count"}}
    graphs = {"PC": pc(frame.to_numpy(), 0.01, "regression_ci", **options).G}
    with contextlib.redirect_stdout(io.StringIO()):  # fci prints its edges whatever `verbose` says
        graphs["FCI"] = fci(frame.to_numpy(), "regression_ci", 0.01, **options)[0]
    for name, graph in graphs.items():
        print(name, *graph.get_graph_edges(), sep="\n  ")
