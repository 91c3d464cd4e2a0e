"""How kernels are compiled: once per machine, and cheap to call."""

import inspect
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(rb"^from streamclust\.([\w.]+) import", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile a function that may allocate arrays.

    Fast-math stays off: a sum that is reordered to suit one CPU's vectors would give
    another CPU other clusters. Sums that must be quick are taken in integers.
    """
    return _compile(function)


def hot_kernel(function: Function) -> Function:
    """Compile a function that runs for each record. It may not allocate.

    Without numba's runtime, a view of an array costs no atomic reference count. It keeps the
    GIL, as letting go would add 3% to each call for a single record.
    """
    return _compile(function, _nrt=False)


def threaded_kernel(function: Function) -> Function:
    """Compile a function that lets other threads run meanwhile. It may allocate."""
    return _compile(function, nogil=True)


def checked_kernel(function: Function) -> Function:
    """A threaded kernel that checks its indices, for those that a stored model supplies."""
    return _compile(function, nogil=True, boundscheck=True)


def step(function: Function) -> Function:
    """Compile one step of a kernel, to be inlined there. Python cannot call it."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(_nrt=False, error_model="numpy", **options)(function))


def entry_point(function: Function, *example_arguments: object) -> Function:
    """The machine code of a kernel for one set of types, without numba's dispatch.

    Dispatch costs more than learning a record. The caller must keep to the types of the
    examples, since nothing checks them any more; only a numba type may stand for itself.
    """
    types = [a if isinstance(a, numba.types.Type) else numba.typeof(a) for a in example_arguments]
    return cast(Function, cast(Any, function).compile(tuple(types)))


def in_python(function: Function) -> Function:
    """A step as it was written, for NumPy to run on whole arrays."""
    return cast(Function, cast(Any, function).py_func)


def is_cached(function: Function) -> bool:
    """Whether a kernel is in memory, or on disk from the present source and for this CPU."""
    dispatcher = cast(Any, function)
    return bool(
        dispatcher.signatures or (can_be_cached(function) and dispatcher._cache.is_filled())
    )


def can_be_cached(function: Function) -> bool:
    return isinstance(cast(Any, function)._cache, _PackageCache)


class _LabelledFiles(IndexDataCacheFile):  # type: ignore[misc]
    """Each file says whose code it holds.

    numba numbers the files with no lock, so two processes that save at once can leave its index
    pointing at the code of another signature.
    """

    def save(self, key: object, code: object) -> None:
        super().save(key, (key, code))

    def load(self, key: object) -> object:
        label, code = super().load(key) or (None, None)
        return code if label == key else None


class _PackageCache(FunctionCache):  # type: ignore[misc]
    """numba's own cache watches only a kernel's file, and so misses a change to what it calls."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file.__class__ = _LabelledFiles
        # Taken on import: by the first call, an upgrade may have replaced the files.
        self._checksum = _source_checksum(Path(inspect.getfile(function)))

    def load_overload(self, signature: object, context: object) -> object:
        # numba would first import all that it needs to compile, SciPy too, in a quarter of a
        # second. Machine code needs only the runtime; the compiler fetches the rest for itself.
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def _index_key(self, signature: object, codegen: object) -> tuple[object, ...]:
        return (*super()._index_key(signature, codegen), self._checksum)

    def is_filled(self) -> bool:
        wanted = self._index_key(None, cpu_target.target_context.codegen())[1:]
        return any(key[1:] == wanted for key in self._cache_file._load_index())


@cache
def _source_checksum(source: Path) -> int:
    """Covers a file and all that it imports from this package, directly or not."""
    found = [source]
    for path in found:
        found.extend(imported for imported in _read(path)[1] if imported not in found)
    return zlib.crc32(b"".join(_read(path)[0] for path in found))


@cache
def _read(source: Path) -> tuple[bytes, list[Path]]:
    content = source.read_bytes()
    modules = [_PACKAGE.joinpath(*name.decode().split(".")) for name in _IMPORT.findall(content)]
    return content, [m / "__init__.py" if m.is_dir() else m.with_suffix(".py") for m in modules]


def _compile(function: Function, **options: bool) -> Function:
    dispatcher = numba.njit(error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    # This raises if no folder is writable; each process then compiles for itself.
    with suppress(RuntimeError):
        dispatcher._cache = _PackageCache(function)
    return cast(Function, dispatcher)
