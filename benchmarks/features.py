"""The time of each step of an analysis, from the file to the report, on a small and a large table."""

import tempfile
import warnings
from dataclasses import replace
from functools import partial

import matplotlib.pyplot as plt
import pyreadstat

import ci_plugins as cp
from benchmarks.designs import mixed_table
from benchmarks.timing import best_time, duration, header, row

SHAPES = ((8, 500), (20, 20_000), (20, 200_000), (100, 10_000))
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
}


def steps(frame, folder):
    for ending, write in WRITERS.items():
        write(frame, path := f"{folder}/table.{ending}")
        yield f"`read_table`, `.{ending}`", partial(cp.read_table, path)
    search = partial(cp.discover, frame, progress=False)
    found = search()
    pair, dag = frame.select_dtypes(float).nunique().nlargest(2).index, found.to_dag()
    yield "`discover`", search
    yield "signs and strengths", lambda: replace(found).edges  # a copy has none at hand
    yield "`to_dag` and `compare`", lambda: found.compare(found.to_dag())
    yield "`check_graph`", partial(cp.check_graph, frame, dag, progress=False)
    yield "`effect`", partial(found.effect, *pair)
    yield "`stability`", found.stability
    yield "`plot`", lambda: plt.close(found.plot(f"{folder}/graph.png").figure)
    yield "`report`", partial(found.report, f"{folder}/report.html")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    times = {}
    for shape in SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            for title, step in steps(mixed_table(*shape, seed=5)[0], folder):
                times.setdefault(title, []).append(duration(best_time(step)[0]))
    header("Step", *(f"{n_columns} × {n_rows:,}" for n_columns, n_rows in SHAPES))
    for title, own in times.items():
        row(title, *own)
