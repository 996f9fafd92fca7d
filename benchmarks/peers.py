"""Other tools' searches, with their defaults, on one thread. Each gives its seconds and a CPDAG."""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import ci_plugins as cp
from benchmarks.graph_designs import cpdag
from benchmarks.timing import best_time


def labels_of(frame):
    return [name for name, kind in cp.RegressionCI(frame).types.items() if kind != "continuous"]


def run_r(script, frame):
    """The seconds, and the arcs as a matrix. Needs Rscript with bnlearn on the PATH."""
    written = frame.assign(
        **{name: frame[name].astype(object).map("L{}".format, na_action="ignore") for name in labels_of(frame)}
    )
    with tempfile.TemporaryDirectory() as folder:
        written.to_csv(f"{folder}/table.csv", index=False)
        command = ["Rscript", Path(__file__).with_name(script), f"{folder}/table.csv"]
        seconds, *arcs = subprocess.check_output(command, text=True).split()
    found = np.zeros((frame.shape[1],) * 2, dtype=bool)
    found[tuple(np.array(arcs, int).reshape(2, -1))] = True
    return float(seconds), found


def tabu(frame):
    seconds, dag = run_r("tabu.R", frame)
    return seconds, cpdag(dag)


def miic(frame):
    """For tables of labels."""
    import pyagrum

    def learn():
        learner = pyagrum.BNLearner(frame.astype(str).map("L{}".format))
        learner.setNumberOfThreads(1)
        learner.useMIIC()
        return learner.learnDAG()

    seconds, learnt = best_time(learn, 1)
    dag = np.zeros((frame.shape[1],) * 2, dtype=bool)
    for arc in learnt.arcs():
        dag[arc] = True
    return seconds, cpdag(dag)


def flop(frame):
    """For tables of numbers. It has no build for Python 3.15, so uv runs it under 3.14."""
    command = ["uv", "run", "--quiet", "--no-project", Path(__file__).with_name("flop.py")]
    seconds, found = json.loads(subprocess.check_output(command, input=frame.to_json(orient="values"), text=True))
    return seconds, np.array(found) != 0


def peers_for(frame):
    n_labels = len(labels_of(frame))
    return {"tabu": tabu} | ({"MIIC": miic} if n_labels == frame.shape[1] else {} if n_labels else {"FLOP": flop})
