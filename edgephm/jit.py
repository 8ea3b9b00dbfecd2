"""The `kernel` decorator: compiled by Numba where it is installed, plain Python where it is not.

Importing this module imports Numba, which is slow and large, so only modules that hold kernels import it.
"""

import contextlib
import hashlib
import logging
import os
import re
import shutil
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

try:
    import numba
    from numba.core.runtime import rtsys
except ImportError:
    numba = None

COMPILED = numba is not None

_F = TypeVar("_F", bound=Callable[..., Any])
_PACKAGE_PARENT = Path(__file__).parent.parent
_FROM_IMPORT = re.compile(r"^from (edgephm[\w.]*) import (?:\(([^)]*)\)|(.*))", re.MULTILINE)

_dispatchers: list[Any] = []

log = logging.getLogger(__name__)


def kernel(**options: Any) -> Callable[[_F], _F]:
    """Compile a function on first use, with Numba's `njit` options, and keep the result between runs."""

    def decorate(function: _F) -> _F:
        if not COMPILED:
            return function
        folder = _cache_folder(function.__module__) if options.get("cache", True) else None
        numba.config.CACHE_DIR = str(folder or "")
        dispatcher = numba.njit(**{"cache": folder is not None, "error_model": "numpy", **options})(function)
        if not numba.config.DISABLE_JIT:
            _survive_bad_cache(dispatcher)
            _dispatchers.append(dispatcher)
        return cast(_F, dispatcher)

    return decorate


def newly_cached() -> bool:
    """Whether this process has compiled a kernel that the next one will find in the cache."""
    return any(dispatcher.stats.cache_misses and dispatcher.stats.cache_path for dispatcher in _dispatchers)


def _survive_bad_cache(dispatcher: Any) -> None:
    """A power cut can leave cache files cut short, and a full disk can refuse them; neither may stop a diagnosis."""
    compile_or_load = dispatcher.compile

    def compile_despite_cache(signature: Any) -> Any:
        try:
            with _without_the_compiler(dispatcher):
                return compile_or_load(signature)
        except numba.core.errors.NumbaError:
            raise
        except Exception as error:  # noqa: BLE001  (unpickling damaged bytes can raise anything)
            log.warning("compiling %s again, as its cache is unusable: %r", dispatcher.__name__, error)
        shutil.rmtree(dispatcher.stats.cache_path, ignore_errors=True)
        with contextlib.suppress(OSError):  # compiled, though not saved
            compile_or_load(signature)
        return compile_or_load(signature)

    dispatcher.compile = compile_despite_cache


@contextlib.contextmanager
def _without_the_compiler(dispatcher: Any) -> Iterator[None]:
    """Before it looks in the cache, Numba imports its whole compiler, though cached code needs only the runtime.

    So that first refresh is passed over. If the kernel has to be compiled after all, the compiler asks for another.
    """
    context = dispatcher.targetctx

    def start_runtime_only() -> None:
        del context.refresh
        rtsys.initialize(context)

    if dispatcher.stats.cache_path:
        context.refresh = start_runtime_only
    try:
        yield
    finally:
        vars(context).pop("refresh", None)


@cache
def _cache_folder(module: str) -> Path | None:
    """Return a writable folder that belongs to this exact source, or None.

    Numba checks only a kernel's own file, so it would keep running an old copy of what the kernel imports.
    """
    sources = _sources(module, {})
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
