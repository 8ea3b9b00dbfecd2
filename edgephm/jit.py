"""The `kernel` decorator: compiled by Numba where it is installed, plain Python where it is not.

Importing this module imports Numba, which is slow and large, so only modules that hold kernels import it.

This reaches below Numba's documented interface, for the reasons given at each place. pyproject.toml bounds Numba's
version, and tests/test_jit.py fails if a release behaves otherwise.
"""

import contextlib
import hashlib
import logging
import os
import re
import shutil
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

try:
    import numba
except ImportError:
    numba = None

COMPILED = numba is not None and not numba.config.DISABLE_JIT

_F = TypeVar("_F", bound=Callable[..., Any])
_PACKAGE_PARENT = Path(__file__).parent.parent
# Parsing the modules properly would add a tenth of a second to every start. A test holds this to what a parser finds.
_FROM_IMPORT = re.compile(r"^from (edgephm[\w.]*) import (?:\(([^)]*)\)|(.*))", re.MULTILINE)
_FunctionCache: Any = numba.core.caching.FunctionCache if COMPILED else object
_CacheFiles: Any = numba.core.caching.IndexDataCacheFile if COMPILED else object
_CHECKSUM_BYTES = 4

log = logging.getLogger(__name__)


def kernel(*, cache: bool = True, **options: Any) -> Callable[[_F], _F]:
    """Compile a function on first use, with Numba's `njit` options, and keep the result between runs.

    A kernel cannot make arrays, and works in those that it is given. To make them it would need Numba's runtime (NRT),
    which is compiled at every start and adds 20 MiB.
    """

    def decorate(function: _F) -> _F:
        if not COMPILED:
            return function
        dispatcher = numba.njit(**{"error_model": "numpy", "_nrt": False, **options})(function)
        if cache and (folder := _cache_folder(function.__module__)):
            numba.config.CACHE_DIR = str(folder)
            # If Numba cannot write there, it turns to a folder that outlasts this source, or else raises.
            with contextlib.suppress(RuntimeError):
                kernel_cache = _KernelCache(function)
                if Path(kernel_cache.cache_path).is_relative_to(folder):
                    dispatcher._cache = kernel_cache
        return cast(_F, dispatcher)

    return decorate


def newly_cached() -> bool:
    """Whether this process has compiled a kernel that the next one will find in the cache."""
    return _KernelCache.any_saved


class _KernelCache(_FunctionCache):  # type: ignore[misc]
    """A power cut can leave cache files cut short, and a full disk can refuse them; neither may stop a diagnosis."""

    any_saved = False

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._function_name = function.__name__
        source_stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _ChecksummedFiles(self.cache_path, self._impl.filename_base, source_stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's own method always refreshes, which imports the whole compiler and starts the runtime.
        try:
            compiled = self._load_overload(signature, context)
        except Exception as error:  # noqa: BLE001  (unpickling damaged bytes can raise anything)
            log.warning("compiling %s again, as its cache is unusable: %r", self._function_name, error)
            shutil.rmtree(self.cache_path, ignore_errors=True)
            return None
        if compiled:
            _pack_linking_module(compiled.library)
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except Exception as error:  # noqa: BLE001  (saving first unpickles the index)
            log.warning("cannot keep the compiled %s: %r", self._function_name, error)
        else:
            _KernelCache.any_saved = True


class _ChecksummedFiles(_CacheFiles):  # type: ignore[misc]
    """Numba would run damaged machine code: a crash at every start, or a wrong answer. It ignores a file's tail."""

    def _dump(self, value: Any) -> bytes:
        return _with_checksum(super()._dump(value))

    def _load_data(self, name: str) -> Any:
        stored = Path(self._data_path(name)).read_bytes()
        if stored != _with_checksum(stored[:-_CHECKSUM_BYTES]):
            raise ValueError("the checksum is wrong")
        return super()._load_data(name)


def _with_checksum(content: bytes) -> bytes:
    return content + zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)


def _pack_linking_module(library: Any) -> None:
    """Numba holds a loaded kernel's LLVM module in case a caller is compiled later. Its bitcode is far smaller."""
    from llvmlite.binding import parse_bitcode

    bitcode = library._shared_module.as_bitcode()
    library._shared_module.close()
    library._get_module_for_linking = lambda: parse_bitcode(bitcode)


@cache
def _cache_folder(module: str) -> Path | None:
    """Return a writable folder that belongs to this exact source, or None.

    Numba checks only a kernel's own file, so it would keep running an old copy of what the kernel imports.
    """
    sources = _sources(module, _sources(__name__, {}))
    digest = hashlib.blake2s(b"".join(sources[name] for name in sorted(sources)), digest_size=8).hexdigest()
    try:
        user_cache = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
        root = Path(os.environ.get("NUMBA_CACHE_DIR") or Path(user_cache, "edgephm").expanduser())
        folder = root / module / digest
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, RuntimeError):  # read-only, or no home directory
        return None
    return folder if os.access(folder, os.W_OK) else None


def _sources(module: str, found: dict[str, bytes]) -> dict[str, bytes]:
    """Collect the digest of a module and of every edgephm module that it imports."""
    if module not in found:
        found[module], imports = _digest_and_imports(module)
        for imported in imports:
            _sources(imported, found)
    return found


@cache
def _digest_and_imports(module: str) -> tuple[bytes, list[str]]:
    """An imported name that is no module has neither."""
    path = _PACKAGE_PARENT / f"{module.replace('.', '/')}.py"
    if not path.is_file():
        return b"", []
    text = path.read_text(encoding="utf-8")
    imports: list[str] = []
    for parent, listed, inline in _FROM_IMPORT.findall(text):
        imports += (parent, *(f"{parent}.{name}" for name in re.findall(r"\b[a-z]\w*", listed + inline)))
    return hashlib.blake2s(text.encode()).digest(), imports
