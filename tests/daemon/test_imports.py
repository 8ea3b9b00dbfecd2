"""A gateway has little memory, so the daemon imports only what its configuration needs."""

import subprocess
import sys

UNNEEDED = ("paho", "edgephm.outputs", "edgephm.hub", "edgephm.fleet", "edgephm.sources.files", "edgephm.training")


def test_the_daemon_imports_no_output_hub_or_file_reader_of_itself():
    script = "import sys, edgephm.daemon.service; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "edgephm.daemon.core" in modules
    assert [name for name in modules if name.startswith(UNNEEDED)] == []
