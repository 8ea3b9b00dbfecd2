import os
import subprocess
import sys

import pytest

from edgephm import jit
from tests.support.gassing import payload

pytestmark = pytest.mark.skipif(not jit.COMPILED, reason="nothing is compiled")

RESTARTING = """
from edgephm.daemon.warming import restart_if_compiled
from edgephm.jit import kernel, newly_cached

print(kernel()(lambda x: 2 * x)(21), newly_cached(), flush=True)
restart_if_compiled()
"""


def test_no_kernel_is_loaded_or_compiled_once_the_daemon_is_ready(start_site, tmp_path):
    said = tmp_path / "numba.log"
    with said.open("w") as stdout:
        site = start_site(env={"NUMBA_DEBUG_CACHE": "1", "PYTHONUNBUFFERED": "1"}, stdout=stdout)
    when_ready = said.read_text()
    assert "data loaded" in when_ready

    site.raise_arcing()
    further = {"load": 1.4, "oil_temp": 110, "ambient_temp": 30, "water": 40}
    site.send(payload(hour) | further for hour in range(34, 38))
    site.count("readings", 38)
    site.daemon.run("sample", "T1", "--at", payload(36)["time"], "--h2", 300, "--c2h2", 40, "--bdv", 25)
    site.daemon.run("status")
    assert said.read_text() == when_ready


def test_a_process_that_had_to_compile_starts_again_once(tmp_path):
    (tmp_path / "script.py").write_text(RESTARTING)
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    said = subprocess.check_output([sys.executable, tmp_path / "script.py"], env=env, text=True)
    assert said.splitlines() == ["42 True", "42 False"]
