"""How often RegressionCI rejects a true null, in 1,000 runs of each design."""

import ci_plugins as cp
from benchmarks.nulls import AWKWARD, WELL_FILLED, level, pvalues
from benchmarks.timing import header, row

if __name__ == "__main__":
    header("Design", "α = 0.05", "α = 0.01")
    for name, design in (WELL_FILLED | AWKWARD).items():
        found = pvalues(cp.RegressionCI, design, 1000)
        row(name, level(found), level(found, 0.01))
