"""The source's headline case on a GPU: 2,858 series of 182 steps and 3 channels, each with each.

    python -m benchmarks.series.dtw_gpu [--compile-only]

With no GPU, --compile-only builds the kernel for an H100 and counts its instructions.
"""

import argparse
import re
import time
from collections import Counter
from types import SimpleNamespace
from unittest import mock

import numpy as np
from numba import cuda, types

from streamclust.series import dtw_matrix
from streamclust.series.dtw.cuda import align_pairs

H100 = (9, 0)


def ptx():
    values, table, starts = types.float32[::1], types.float32[:, ::1], types.int64[::1]
    whole, flag = types.int64, types.boolean
    inputs = (values, starts, table, starts, whole, types.float64, whole, flag, whole)
    # A device function asks for the present GPU, whatever its caller is compiled for.
    device = SimpleNamespace(compute_capability=H100)
    with mock.patch("numba.cuda.dispatcher.get_current_device", return_value=device):
        signature = types.void(*inputs, table, table)
        return cuda.compile_ptx(align_pairs, signature, cc=H100, fastmath=True)[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--compile-only", action="store_true")
    if parser.parse_args().compile_only:
        counts = Counter(re.findall(r"^\s+(?:@\S+\s+)?([a-z][\w.]+)", ptx(), re.MULTILINE))
        print(*(f"{count:5} {name}" for name, count in counts.most_common()), sep="\n")
        return
    X = np.random.default_rng(0).normal(size=(2858, 3, 182)).cumsum(axis=2)
    matrices = []
    for device in ("cpu", "cuda"):
        dtw_matrix(X[:64], device=device)
        started = time.perf_counter()
        matrices.append(dtw_matrix(X, device=device))
        print(f"{device}: {time.perf_counter() - started:.2f} s", flush=True)
    np.testing.assert_allclose(*matrices, rtol=1e-4)
    print("They agree.")


if __name__ == "__main__":
    main()
