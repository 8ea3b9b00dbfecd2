import importlib.util
import os
import pwd
import re
import shutil
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import psutil
import pytest
from edgephm_sim.modbus import SimulatedLine
from numba.core.caching import _CacheLocator

from tests.support.command import edgephm
from tests.support.daemon import Daemon
from tests.support.modbus import monitor_toml, simulated
from tests.support.ports import free_port
from tests.support.waiting import wait_for

SOURCE = Path(__file__).parents[2]
NOBODY = pwd.getpwnam("nobody")
# Anyone but root is unprivileged already.
UNPRIVILEGED = {"user": NOBODY.pw_uid, "group": NOBODY.pw_gid, "extra_groups": []} if os.geteuid() == 0 else {}
ARCING = {"h2": 310, "ch4": 95, "c2h6": 14, "c2h4": 340, "c2h2": 380, "co": 300, "co2": 2000}


def run(*command, expect=0, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == expect, f"exit status {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def uv(*arguments):
    return run(sys.executable, "-m", "uv", *arguments).stdout


def script(name, source=SOURCE):
    spec = importlib.util.spec_from_file_location(name, source / f"deploy/{name}.py")
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def copy_kernels(site_packages, cache):
    """Save an install from compiling: give it what `run --warm` leaves here, and nothing more."""
    log = edgephm("run", "--warm", env=os.environ | {"NUMBA_DEBUG_CACHE": "1"}).stdout
    for path in map(Path, set(re.findall(r"(?:loaded from|saved to) '(.*)'", log))):
        module, digest, _, name = path.parts[-4:]
        source = site_packages.joinpath(*module.split("."))
        (folder := cache / module / digest / _CacheLocator.get_suitable_cache_subpath(source)).mkdir(0o755, True, True)
        shutil.copy(path, folder / name)


def chown_to_nobody(*paths):
    for path in paths if UNPRIVILEGED else ():
        os.chown(path, NOBODY.pw_uid, NOBODY.pw_gid)


def files_in(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}


def poll_without_privilege(command, folder, broker, cache=""):
    """Run an installed daemon as systemd would, but with no home, and see it diagnose a monitor on a serial line."""
    seen = broker.client("edgephm/#")
    homeless = {"HOME": "/nonexistent", "XDG_CACHE_HOME": "", "NUMBA_CACHE_DIR": str(cache), "WATCHDOG_USEC": "1000000"}
    homeless["PYTHONPATH"] = ""  # or it might run this tree, and not what was installed
    page = f"127.0.0.1:{free_port()}"
    with SimulatedLine(f"rtu://{folder}/monitor", [simulated(values=ARCING)]) as line:
        toml = f'{broker.toml()}[web]\nlisten = "{page}"\n{monitor_toml(line.url, poll=0.1, parity="none")}'
        daemon = Daemon(folder, toml, env=homeless, command=[command], cwd="/", **UNPRIVILEGED)
        daemon.state_dir.mkdir()
        chown_to_nobody(daemon.state_dir, folder / "monitor")
        try:
            daemon.start()
            reading = seen.wait_for("T1/reading")
            assert (reading["fault"], reading["gases"]["c2h2"]) == ("D2", pytest.approx(380))
            with closing(HTTPConnection(page)) as browser:
                browser.request("GET", "/?transformer=T1")
                assert b"<svg" in browser.getresponse().read()
            process = psutil.Process(daemon.process.pid)
            assert process.uids().effective != 0
            assert any("llvmlite" in mapped.path for mapped in process.memory_maps())
            wait_for(lambda: "WATCHDOG=1" in daemon.notifications)
            daemon.stop()
            wait_for(lambda: "STOPPING=1" in daemon.notifications)
            assert "Traceback" not in daemon.log
        finally:
            daemon.close()
            print(daemon.log)
