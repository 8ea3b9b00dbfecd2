import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.install.installing import UNPRIVILEGED
from tests.support.needs import lacking


@pytest.fixture(autouse=True)
def _no_flush(tmp_path_factory, monkeypatch):
    """The installer flushes its whole file system, which here would wait for every other test's writes."""
    (folder := tmp_path_factory.mktemp("programs")).joinpath("sync").write_text("#!/bin/sh\n")
    folder.joinpath("sync").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


@pytest.fixture
def open_folder():
    """A folder that every user may enter, unlike pytest's own."""
    folder = Path(tempfile.mkdtemp(prefix="edgephm-install-"))
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def public_python():
    """A supported Python that the unprivileged user may run, which one in root's home is not."""
    for python in (os.path.realpath(sys.executable), "/usr/bin/python3"):
        probe = [python, "-c", "import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))"]
        try:
            if subprocess.run(probe, **UNPRIVILEGED).returncode == 0:
                return python
        except OSError:
            continue
    return lacking("a Python 3.11 to 3.13 that every user may run")
