"""The image's entry point, as a user who is not root, on a read-only file system."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.kafka_fixtures import require

ENTRYPOINT = Path(__file__).parents[2] / "deploy" / "image" / "entrypoint.sh"
PROGRAM = """
from streamclust.compiled import kernel

@kernel
def double(number):
    return 2 * number

assert double(21) == 42
print("loaded" if double.stats.cache_hits else "compiled")
"""


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """A folder with a program, and the seed that building an image would leave."""
    folder = tmp_path_factory.mktemp("image")
    (folder / "program.py").write_text(PROGRAM)
    (seed := folder / "seed").mkdir()
    assert start(folder, seed, []) == "compiled"
    return folder


def start(image, cache, confinement, **variables):
    variables |= {"KERNEL_SEED": str(image / "seed"), "NUMBA_CACHE_DIR": str(cache)}
    command = [*confinement, "sh", ENTRYPOINT, sys.executable, image / "program.py"]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


def confined(*writable):
    require("bwrap")
    user = ["--unshare-user", "--uid", "10001", "--gid", "10001"]
    binds = [word for folder in writable for word in ("--bind", folder, folder)]
    return ["bwrap", *user, "--ro-bind", "/", "/", "--dev", "/dev", *binds]


def test_the_kernels_of_the_build_are_used_and_another_cpu_compiles_its_own_once(image, tmp_path):
    container = image, tmp_path / "numba", confined(tmp_path)

    assert start(*container) == "loaded"
    assert [start(*container, KERNEL_CPU="generic") for _ in range(2)] == ["compiled", "loaded"]


def test_it_runs_with_nothing_writable(image, tmp_path):
    assert start(image, tmp_path / "numba", confined()) == "compiled"
    assert not list(tmp_path.iterdir())
