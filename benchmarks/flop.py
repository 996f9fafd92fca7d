# /// script
# requires-python = "==3.14.*"
# dependencies = ["flopsearch", "numpy"]
# ///
"""Time FLOP, with the penalty that its authors advise. Reads rows as JSON, and prints the seconds and the CPDAG."""

import json
import sys
import time

import flopsearch
import numpy as np

cells, began = np.array(json.load(sys.stdin), float), time.perf_counter()
found = flopsearch.flop(cells, 2.0, restarts=20)
print(json.dumps([time.perf_counter() - began, np.asarray(found).tolist()]))
