"""`python -m benchmarks.isolated_run METHOD FILE SEED` prints the wall seconds and the K of a method on a .npy file.

Each method runs in a separate process, so that it can use every core and its memory can be measured.
"""

import os
import sys
import time

import numpy as np

import mixcount
from benchmarks.peers import run_sklearn_search

MAX_K = 12

if __name__ == "__main__":
    method, values, seed = sys.argv[1], np.load(sys.argv[2]), int(sys.argv[3])
    start_time = time.perf_counter()
    if method == "mixcount":
        k = mixcount.compare(values, seed=seed, cores=os.cpu_count() or 1).verdict.k
    else:
        k = run_sklearn_search(values, MAX_K, seed).k
    print(f"\n{time.perf_counter() - start_time} {k or 0}")
