"""Times every public feature through every interface, at three sizes, with peak memory.

    python -m benchmarks.everything [--seed N] [WORD...]

Only jobs with one of the WORDs in their name are run; `starts` and `kafka` name the two groups
that are timed as whole processes. Each job has a process of its own, and is first run once so
that compiling is not counted. Jobs are ranked by their CPU time over that of the bare kernel, at
the largest size. Growth is the cost of a unit of work there, over its cost at a tenth of the size.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.everything import data, processes
from benchmarks.everything.jobs import JOBS

_REPEAT_UNDER = 1.0  # seconds


def measure(name, seed, folder):
    """CPU seconds at each size, and peak megabytes at the two larger."""
    job, seconds, peaks = JOBS[name], [], []
    job.prepare(job.sizes[0], seed, folder)()
    for size in job.sizes:
        times = []
        while len(times) < 3 and sum(times) < _REPEAT_UNDER:
            work = job.prepare(size, seed, folder)
            started = time.process_time()
            work()
            times.append(time.process_time() - started)
        seconds.append(min(times))
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3)
    return seconds, peaks[1:]


def write_files(name, seed, folder):
    for size in JOBS[name].sizes:
        data.write(folder / str(size), JOBS[name].form, size, seed)


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        return child.submit(function, *arguments).result()


def rank(names, seed):
    found = {}
    for name in dict.fromkeys([*filter(None, (JOBS[name].floor for name in names)), *names]):
        with tempfile.TemporaryDirectory() as folder:
            if JOBS[name].form:
                apart(write_files, name, seed, Path(folder))
            found[name] = apart(measure, name, seed, Path(folder))
    rows = []
    for name, (seconds, peaks) in found.items():
        job = JOBS[name]
        each = seconds[2] / job.sizes[2]
        over = job.floor and each / (found[job.floor][0][2] / JOBS[job.floor].sizes[2])
        cells = [
            f"{job.sizes[2]:,}",
            " / ".join(f"{s * 1e3:,.0f}" if s >= 0.01 else f"{s * 1e3:.1f}" for s in seconds),
            f"{each * 1e6:,.1f}" if job.power else "",
            f"{over:.1f}" if over else "",
            f"{seconds[2] / seconds[1] / 10**job.power:.1f}",
            " / ".join(f"{peak:.0f}" for peak in peaks),
        ]
        rows.append((over or 0, f"| {name} | {' | '.join(cells)} |"))
    print("| Job | Largest size | CPU ms at each size | µs each | Over kernel | Growth | Peak MB |")
    print("| --- " * 7 + "|")
    print(*(row for _, row in sorted(rows, key=lambda row: -row[0])), sep="\n", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if names := [name for name in JOBS if any(word in name for word in options.words or [""])]:
        rank(names, options.seed)
    for group in (processes.starts, processes.kafka):
        if group.__name__ in options.words or not options.words:
            print("\n| Command | Wall s | CPU s | Peak MB |\n| --- | --- | --- | --- |")
            with tempfile.TemporaryDirectory() as folder:
                for line, wall, cpu, peak in group(Path(folder), options.seed):
                    print(f"| {line} | {wall:.2f} | {cpu:.2f} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    import benchmarks.everything.__main__ as this  # so that a spawned child can find the functions

    this.main()
