"""What edgephm/jit.py assumes of Numba."""

import os
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import grimp
import pytest

from edgephm import jit

pytestmark = pytest.mark.skipif(not jit.COMPILED, reason="nothing is compiled")

KERNELS = """
import sys
import numpy as np
from numba.core.runtime import rtsys
from edgephm.jit import kernel, newly_cached

@kernel()
def twice(values): return 2 * values[0]

@kernel()
def twice_again(values): return twice(values)

print(twice(np.array([21.0])), newly_cached(), "numba.np.linalg" in sys.modules, rtsys._init)
if sys.argv[1:]:
    print(twice_again(np.ones(1)), newly_cached())
"""


def test_a_cached_kernel_loads_without_the_compiler_and_can_still_be_called_by_a_new_one(tmp_path):
    (tmp_path / "kernels.py").write_text(KERNELS)

    def run(*arguments):
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output(
            [sys.executable, tmp_path / "kernels.py", *arguments], env=env, text=True
        ).split()

    assert run() == ["42.0", "True", "True", "True"]
    assert run("both") == ["42.0", "False", "False", "False", "2.0", "True"]
    assert run("both") == ["42.0", "False", "False", "False", "2.0", "False"]


def test_a_kernels_cache_depends_on_every_module_that_it_imports():
    graph = grimp.build_graph("edgephm", cache_dir=None, exclude_type_checking_imports=True)
    with_kernels = graph.find_downstream_modules("edgephm.jit")
    root = Path(jit.__file__).parent.parent
    checked = 0
    for module in with_kernels:
        path = root / f"{module.replace('.', '/')}.py"
        if path.is_file() and any(mark in path.read_text() for mark in ("@kernel(", "@vectorised", "@inlined")):
            assert graph.find_upstream_modules(module) <= set(jit._sources(module, {})), module
            checked += 1
    assert checked > 10


@pytest.fixture
def run_kernel(tmp_path):
    """Runs a kernel in a new process, and gives its answer and whether that came from the cache."""
    (tmp_path / "kernels.py").write_text("from edgephm.jit import kernel\n@kernel()\ndef scale(x): return 1234.5 * x\n")
    code = "from kernels import scale; print(scale(2.0), bool(scale.stats.cache_hits))"
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    return lambda: subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=env, text=True).split()


@pytest.mark.field_fault
def test_damaged_machine_code_is_never_run(run_kernel, tmp_path):
    run_kernel()
    (cached,) = tmp_path.rglob("*.nbc")
    sound = cached.read_bytes()
    cached.write_bytes(sound.replace(struct.pack("d", 1234.5), struct.pack("d", 617.25)))
    assert cached.read_bytes() != sound
    assert run_kernel() == ["2469.0", "False"]
    assert run_kernel() == ["2469.0", "True"]


def test_a_kernel_is_cached_in_its_own_folder_or_nowhere(run_kernel, tmp_path):
    run_kernel()
    (cached,) = tmp_path.rglob("*.nbc")
    shutil.rmtree(cached.parent)
    cached.parent.touch()  # so it cannot be made again, as on a full disk
    assert run_kernel() == ["2469.0", "False"]
    assert not list(tmp_path.rglob("*.nbc"))
