"""The package as users get it. These tests need a package index."""

import importlib.util
import json
import os
import platform
import re
import shutil
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.install.installing import (
    SOURCE,
    chown_to_nobody,
    copy_kernels,
    files_in,
    poll_without_privilege,
    run,
    script,
    uv,
)
from tests.support.hub import HubProcess

pytestmark = pytest.mark.timeout(900)

ARCING = ("--h2", 310, "--ch4", 95, "--c2h6", 14, "--c2h4", 340, "--c2h2", 380, "--format", "jsonl")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    uv("build", "--wheel", "--out-dir", folder := tmp_path_factory.mktemp("wheel"), SOURCE)
    return next(folder.glob("*.whl"))


def environment(folder, python, *requirements):
    uv("venv", "--python", python, folder)
    uv("pip", "install", "--python", folder, *requirements)
    return folder / "bin/edgephm"


@pytest.mark.field_fault
def test_the_highest_versions_install_offline_from_the_bundle_and_poll(open_folder, public_python, broker):
    version = run(public_python, "-c", "import sys; print(*sys.version_info[:2], sep='.')").stdout.strip()
    target = ("--machine", platform.machine(), "--python", version)
    # With pip and no uv, as `make demo` leaves its environment.
    (tools := open_folder / "tools").mkdir()
    (tools / "pip").symlink_to(Path(importlib.util.find_spec("pip").origin).parent)
    uv("venv", "--python", sys.executable, builder := open_folder / "builder")
    next(builder.glob("lib/*/site-packages")).joinpath("pip.pth").write_text(str(tools))
    archive = run(builder / "bin/python", SOURCE / "deploy/bundle.py", *target, "--output", open_folder).stdout.strip()
    run("tar", "-xf", archive, "-C", open_folder)
    [installer] = open_folder.glob("*/deploy/install.py")
    root, home = open_folder / "root", open_folder / "home"
    home.mkdir()
    bare = {"PATH": os.environ["PATH"], "HOME": str(home), "TMPDIR": str(home), "PIP_INDEX_URL": f"file://{home}"}
    run(public_python, installer, "--root", root, env=bare | {"NUMBA_DISABLE_JIT": "1"}, umask=0o077)
    assert not files_in(home)

    assert (root / "opt/edgephm/current/CHANGELOG.md").exists()
    shutil.rmtree(installer.parents[1])
    command, cache = root / "usr/local/bin/edgephm", root / "var/cache/edgephm"
    copy_kernels(next(root.glob("opt/edgephm/releases/*/lib/*/site-packages")), cache)
    run(command, "run", "--warm", env=bare | {"NUMBA_CACHE_DIR": str(cache)})
    chown_to_nobody(cache, *cache.rglob("*"))
    before = files_in(root)
    poll_without_privilege(command, open_folder, broker, cache)
    assert files_in(root) == before, "warming left something to compile"


@pytest.mark.field_fault
def test_the_lowest_versions_poll_read_only_with_no_home(open_folder, public_python, wheel, broker):
    lowest = ("--resolution", "lowest-direct", "--only-binary", ":all:", "-r", SOURCE / "pyproject.toml")
    command = environment(open_folder / "venv", public_python, *lowest, wheel)
    bound = re.search(r'"pymodbus>=([\d.]+)', (SOURCE / "pyproject.toml").read_text())[1]
    assert f"pymodbus=={bound}" in uv("pip", "freeze", "--python", open_folder / "venv")
    poll_without_privilege(command, open_folder, broker)


@pytest.mark.parametrize(("machine", "python"), [("aarch64", "3.13"), ("x86_64-v1", "3.11")])
def test_a_bundles_markers_are_judged_for_the_gateway_and_not_for_this_machine(machine, python, tmp_path):
    script("install")
    bundle, family = script("bundle"), machine.removesuffix("-v1")
    project = (SOURCE / "pyproject.toml").read_text()
    marked = f"\"six; platform_machine == '{family}' and python_version == '{python}'\","
    (tmp_path / "pyproject.toml").write_text(
        project.replace('dynamic = ["version"]', 'version = "1"').replace(
            "dependencies = [", f"dependencies = [{marked}"
        )
    )
    bundle.SOURCE = tmp_path
    pins = bundle._resolve(machine, python, tmp_path, ["iec104", "dnp3", "iec61850"])
    pinned = dict(re.findall(r"(?m)^([\w-]+)==(\S+)", pins.read_text()))
    assert {"numba", "pip", "six", "hat-drivers", "py1815", "open61850"} <= set(pinned)
    assert pinned["numpy"].startswith("2.3.") == (machine == "x86_64-v1")


def serve_the_hub(command, folder, cwd, env):
    hub = SimpleNamespace(settings=SimpleNamespace(state_dir=folder / "state"), database=None)
    with closing(HubProcess(folder, hub, env=env, command=[command], cwd=cwd)) as process:
        process.start()
        token = run(command, "hub", "token", "test", "-c", process.config, cwd=cwd, env=env).stdout.strip()
        with closing(HTTPConnection("127.0.0.1", process.port)) as client:
            for path, part in (("/sign-in", b'name="password"'), ("/api/v1/transformers", b'"count":0')):
                client.request("GET", path, headers={"Authorization": f"Bearer {token}"})
                assert part in client.getresponse().read()
        process.stop()


def test_a_wheel_and_a_git_url_install_the_same_working_diagnose_demo_and_hub(wheel, tmp_path):
    git = ("git", "--git-dir", tmp_path / "edgephm.git", "-c", "user.name=test", "-c", "user.email=test@example.net")
    run(*git, "init", "--bare")
    run(*git, "--work-tree", SOURCE, "add", "--all")
    run(*git, "--work-tree", SOURCE, "commit", "--no-gpg-sign", "--message", "The working tree")
    outside = {"cwd": tmp_path, "env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}}
    contents = []
    for name, url in (("wheel", wheel.as_uri()), ("git", f"git+file://{tmp_path}/edgephm.git")):
        command = environment(tmp_path / name, sys.executable, f"edgephm[demo] @ {url}")
        assert "django" not in uv("pip", "freeze", "--python", tmp_path / name).lower()
        assert "`hub` extra" in run(command, "hub", "check", expect=2).stderr
        uv("pip", "install", "--python", tmp_path / name, f"edgephm[hub] @ {url}")
        [record] = (tmp_path / name).glob("lib/*/site-packages/edgephm-*/RECORD")
        copy_kernels(record.parents[1], tmp_path / "cache")
        contents.append(re.findall(r"(?m)^edgephm(?:_sim)?/[^,]*", record.read_text()))
        assert json.loads(run(command, "diagnose", *ARCING, **outside).stdout)["fault"] == "D2"
        serve_the_hub(command, tmp_path / name, **outside)
    assert contents[0] == contents[1] != []
    with subprocess.Popen(
        [command, "demo", "--format", "jsonl", "--duration", "600"], stdout=subprocess.PIPE, **outside
    ) as demo:
        named = next((event for event in map(json.loads, demo.stdout) if event["fault"]), None)
        demo.terminate()
        demo.communicate()
    assert (named["alarm"], demo.returncode) == ("gassing", 0)
