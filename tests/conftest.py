import fcntl
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
# These mostly wait, so they go first, and the tests that only compute fill the gaps at the end.
WAITING = [
    ROOT / "tests" / folder for folder in ("service", "manual", "deploy", "connectors/kafka")
]


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(config):
    """Before the processes of a parallel run start: do once what each would do at the same time."""
    from streamclust.online import compile_kernels

    compile_kernels()
    if shutil.which("java") and shutil.which("mvn"):
        subprocess.run([ROOT / "deploy" / "kafka" / "start", "--fetch"], check=False)
    locks = tempfile.TemporaryDirectory(prefix="kernel-locks-")
    config.add_cleanup(locks.cleanup)
    os.environ["KERNEL_LOCKS"] = locks.name
    # The cores are taken already, and a pool's idle threads would spin on them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_configure():
    if "KERNEL_LOCKS" in os.environ:
        compile_each_kernel_once(Path(os.environ["KERNEL_LOCKS"]))


def compile_each_kernel_once(locks):
    """A process that wants a kernel which another is compiling waits, and finds it in the cache.

    Callers are locked before what they call, so no two processes wait for each other.
    """
    from numba.core.compiler_lock import global_compiler_lock
    from numba.core.dispatcher import Dispatcher

    compile_, held = Dispatcher.compile, set()

    def compile_in_turn(dispatcher, signature):
        function = dispatcher.py_func
        name = f"{function.__module__}.{function.__qualname__}"
        with global_compiler_lock:
            if name in held or not name.startswith("streamclust."):
                return compile_(dispatcher, signature)
            with (locks / name).open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                held.add(name)
                try:
                    return compile_(dispatcher, signature)
                finally:
                    held.remove(name)

    Dispatcher.compile = compile_in_turn


def pytest_make_parametrize_id(val, argname):
    """An archive holds the time at which it was made, and all processes must agree on names."""
    return argname if isinstance(val, bytes) and b"\0" in val else None


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not any(map(item.path.is_relative_to, WAITING)))


@pytest.fixture(scope="session")
def streams():
    """The folder of real stream data."""
    if "STREAMCLUST_DATA" not in os.environ:
        pytest.skip("set STREAMCLUST_DATA to the folder of real data")
    return Path(os.environ["STREAMCLUST_DATA"]) / "streams"


@pytest.fixture(scope="session")
def archive():
    """The folder of real series data."""
    if "STREAMCLUST_DATA" not in os.environ:
        pytest.skip("set STREAMCLUST_DATA to the folder of real data")
    return Path(os.environ["STREAMCLUST_DATA"]) / "series"
