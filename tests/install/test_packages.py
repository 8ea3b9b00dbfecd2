"""The package as users get it. These tests need a package index."""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile

import pytest

from tests.install.installing import SOURCE, files_in, hand_over, poll_without_privilege, run, uv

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


def bundle(machine, python, folder):
    return run(
        sys.executable, SOURCE / "deploy/bundle.py", "--machine", machine, "--python", python, "--output", folder
    ).stdout.strip()


def test_field_fault_13_the_highest_versions_install_offline_from_the_bundle_and_poll(
    open_folder, public_python, broker
):
    version = run(public_python, "-c", "import sys; print(*sys.version_info[:2], sep='.')").stdout.strip()
    run("tar", "-xf", bundle(platform.machine(), version, open_folder), "-C", open_folder)
    [installer] = open_folder.glob("*/deploy/install.py")
    root, home = open_folder / "root", open_folder / "home"
    home.mkdir()
    bare = {"PATH": os.defpath, "HOME": str(home), "TMPDIR": str(home), "PIP_INDEX_URL": f"file://{home}"}
    run(public_python, installer, "--root", root, env=bare, umask=0o077)
    assert not files_in(home)

    shutil.rmtree(installer.parents[1])
    cache = root / "var/cache/edgephm"
    hand_over(cache, *cache.rglob("*"))
    before = files_in(root)
    poll_without_privilege(root / "usr/local/bin/edgephm", open_folder, broker, cache)
    assert files_in(root) == before, "the installer left something to compile"


def test_field_fault_13_and_28_the_lowest_versions_poll_read_only_with_no_home(
    open_folder, public_python, wheel, broker
):
    lowest = ("--resolution", "lowest-direct", "--only-binary", ":all:", "-r", SOURCE / "pyproject.toml")
    command = environment(open_folder / "venv", public_python, *lowest, wheel)
    bound = re.search(r'"pymodbus>=([\d.]+)', (SOURCE / "pyproject.toml").read_text())[1]
    assert f"pymodbus=={bound}" in uv("pip", "freeze", "--python", open_folder / "venv")
    poll_without_privilege(command, open_folder, broker)


def test_a_bundle_for_another_machine_has_its_wheels_and_is_refused_here(tmp_path):
    machine = "aarch64" if platform.machine() == "x86_64" else "x86_64"
    with tarfile.open(archive := bundle(machine, "3.13", tmp_path)) as content:
        compiled = [name for name in content.getnames() if "manylinux" in name]
    assert all(name.endswith(f"{machine}.whl") and re.search("-(cp313|abi3)-", name) for name in compiled)
    assert [name for name in compiled if "/numba-" in name]
    run("tar", "-xf", archive, "-C", tmp_path)
    refused = run(sys.executable, *tmp_path.glob("*/deploy/install.py"), "--root", tmp_path / "root", expect=1)
    assert f"build one with --machine {platform.machine()} --python" in refused.stderr


def test_a_wheel_and_a_git_url_install_the_same_working_diagnose_and_demo(wheel, tmp_path):
    git = ("git", "--git-dir", tmp_path / "edgephm.git", "-c", "user.name=test", "-c", "user.email=test@example.net")
    run(*git, "init", "--bare")
    run(*git, "--work-tree", SOURCE, "add", "--all")
    run(*git, "--work-tree", SOURCE, "commit", "--no-gpg-sign", "--message", "The working tree")
    # The other tests here compile from an install. These two run the same kernels uncompiled, which is quicker.
    outside = {"cwd": tmp_path, "env": os.environ | {"NUMBA_DISABLE_JIT": "1", "NUMBA_CACHE_DIR": str(tmp_path)}}
    contents = []
    for name, url in (("wheel", wheel.as_uri()), ("git", f"git+file://{tmp_path}/edgephm.git")):
        command = environment(tmp_path / name, sys.executable, f"edgephm[demo] @ {url}")
        [record] = (tmp_path / name).glob("lib/*/site-packages/edgephm-*/RECORD")
        contents.append(re.findall(r"(?m)^edgephm(?:_sim)?/[^,]*", record.read_text()))
        assert json.loads(run(command, "diagnose", *ARCING, **outside).stdout)["fault"] == "D2"
    assert contents[0] == contents[1] != []
    with subprocess.Popen(
        [command, "demo", "--format", "jsonl", "--duration", "600"], stdout=subprocess.PIPE, **outside
    ) as demo:
        named = next((event for event in map(json.loads, demo.stdout) if event["fault"]), None)
        demo.terminate()
        demo.communicate()
    assert (named["alarm"], demo.returncode) == ("gassing", 0)
