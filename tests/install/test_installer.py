"""Upgrades and their failures. To install quickly, each release is a shell around this environment's edgephm."""

import ensurepip
import hashlib
import json
import os
import platform
import shutil
import site
import sqlite3
import sys
import zipfile
from contextlib import closing, nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.install.installing import SOURCE, files_in, run, script
from tests.support.daemon import Daemon

installer = script("install")

SHELL = """
import site, sqlite3, sys, os
def main():
    if "--warm" in sys.argv:
        return print("compiled", file=open(os.environ["NUMBA_CACHE_DIR"] + "/kernels-{version}", "w"), flush=True)
    {flaw}
    site.addsitedir({packages!r})
    from edgephm.cli.main import main
    main()
"""
REFUSES_THE_CONFIGURATION = "if 'check' in sys.argv: sys.exit(2)"
CONVERTS_THE_STORE_AND_DIES = """if 'run' in sys.argv:
        sqlite3.connect(os.environ['EDGEPHM_STATE_DIR'] + '/edgephm.db').execute('PRAGMA user_version = 99')
        sys.exit(1)"""


@pytest.fixture
def make_bundle(tmp_path):
    def make(version, flaw=""):
        (wheels := tmp_path / version / "wheels").mkdir(parents=True)
        for part in ("deploy", "systemd", "docs"):
            shutil.copytree(SOURCE / part, wheels.with_name(part))
        shutil.copy(SOURCE / "CHANGELOG.md", wheels.parent)
        folders = (Path(ensurepip.__file__).with_name("_bundled"), Path("/usr/share/python-wheels"))
        shutil.copy(next(pip for folder in folders for pip in folder.glob("pip-*.whl")), wheels)
        with zipfile.ZipFile(wheels / f"shell-{version}-py3-none-any.whl", "w") as wheel:
            wheel.writestr("shell.py", SHELL.format(flaw=flaw, version=version, packages=site.getsitepackages()[0]))
            for name, text in {
                "METADATA": f"Metadata-Version: 2.1\nName: shell\nVersion: {version}\n",
                "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
                "entry_points.txt": "[console_scripts]\nedgephm = shell:main\n",
                "RECORD": "",
            }.items():
                wheel.writestr(f"shell-{version}.dist-info/{name}", text)
        hashes = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in wheels.iterdir()}
        manifest = {"format": 1, "machine": platform.machine(), "python": installer.PYTHON, "wheels": hashes}
        wheels.with_name("bundle.json").write_text(json.dumps(manifest))
        return wheels.parent

    return make


class HostWithFakeSystemd(installer.Host):
    """A scratch root whose stand-in for systemd really starts the installed daemon, and waits for it to be ready."""

    daemon = None

    def systemctl(self, verb, *_):
        if verb in ("stop", "disable") and self.is_running():
            self.daemon.stop()
        if verb in ("start", "enable") and not self.is_running():
            self.daemon = self.daemon or Daemon(self.root, "", {"EDGEPHM_STATE_DIR": str(self.state)}, [self.command])
            try:
                self.daemon.start()
            except AssertionError as log:
                raise installer.InstallError(str(log)) from None

    def is_running(self):
        return self.daemon is not None and self.daemon.process.poll() is None

    def actions(self):
        with closing(sqlite3.connect(self.state / "edgephm.db")) as store:
            return store.execute("SELECT count(*) FROM actions").fetchone()[0]


@pytest.fixture
def host(tmp_path):
    host = HostWithFakeSystemd(tmp_path / "root")
    yield host
    if host.daemon:
        host.daemon.close()


def test_an_upgrade_keeps_everything_and_a_failed_one_leaves_the_old_release_running(host, make_bundle):
    installer.install(host, make_bundle("1"))
    first, first_daemon = host.current.resolve(), host.daemon.process
    run(host.command, "test-alarm", "-c", host.config)
    host.config.write_text(edited := host.config.read_text() + "# mine\n")

    with pytest.raises(installer.InstallError, match="check"):
        installer.install(host, make_bundle("2", REFUSES_THE_CONFIGURATION))
    assert first_daemon.poll() is None

    with pytest.raises(installer.InstallError):
        installer.install(host, make_bundle("3", CONVERTS_THE_STORE_AND_DIES))
    assert [host.current.resolve()] == list(host.releases.iterdir()) == [first]
    assert (host.is_running(), host.actions()) == (True, 1)

    installer.install(host, make_bundle("4"))
    assert set(host.releases.iterdir()) - {host.current.resolve()} == {first}
    assert host.current.resolve().name in Path(f"/proc/{host.daemon.process.pid}/cmdline").read_text()
    assert (host.config.read_text(), host.actions()) == (edited, 1)
    assert [path.name for path in host.cache.iterdir()] == ["kernels-4"]
    assert len(list(host.snapshots.glob(f"*-before-{host.current.resolve().name}.db"))) == 1

    installer.uninstall(host)
    assert not host.is_running()
    assert not any([host.home.exists(), host.command.is_symlink(), *host.units.iterdir()])
    assert (host.config.read_text(), host.actions()) == (edited, 1)


def test_a_wrong_or_damaged_bundle_installs_nothing_and_a_good_one_twice_changes_nothing(make_bundle, tmp_path):
    bundle, root = make_bundle("1"), tmp_path / "a root's name"
    install = (sys.executable, bundle / "deploy/install.py", "--root", root)
    manifest = (bundle / "bundle.json").read_text()
    (bundle / "bundle.json").write_text(manifest.replace(platform.machine(), "vax"))
    assert f"build one with --machine {platform.machine()} --python" in run(*install, expect=1).stderr
    (bundle / "bundle.json").write_text(manifest)
    [wheel] = bundle.glob("wheels/shell*")
    wheel.write_bytes((whole := wheel.read_bytes())[:-1])
    assert f"{wheel} is missing or damaged" in run(*install, expect=1).stderr
    assert not list(root.glob("opt/edgephm/releases/*"))

    wheel.write_bytes(whole)
    run(*install)
    kept = (root / "opt/edgephm/releases", root / "etc/edgephm", root / "var/lib", root / "var/backups")
    before = list(map(files_in, kept))
    run(*install)
    assert list(map(files_in, kept)) == before
    modes = {path.name: path.stat().st_mode & 0o777 for path in (root / "etc/edgephm").iterdir()}
    assert (root / "opt/edgephm/current/CHANGELOG.md").read_bytes() == (SOURCE / "CHANGELOG.md").read_bytes()
    assert modes == {"edgephm.toml": 0o640, "watch.env": 0o600}
    assert f'state_dir = "{root}/var/lib/edgephm"' in (root / "etc/edgephm/edgephm.toml").read_text()

    run(sys.executable, root / "opt/edgephm/current/deploy/install.py", "--root", root, "--uninstall")
    run(*install, "--uninstall")
    assert {path.name for path in root.rglob("*") if not path.is_dir()} == modes.keys()


V2 = "flags : fpu sse2 pni ssse3 cx16 sse4_1 sse4_2 popcnt lahf_lm"
QEMU = "flags : fpu sse2 pni cx16 lahf_lm"


@pytest.mark.parametrize(
    ("bundle", "kernel", "bits", "flags", "libc", "refusal"),
    [
        ("aarch64", "aarch64", 32, "", "2.36", "Python is 32-bit.*64-bit edition"),
        (None, "aarch64", 32, "", "2.36", "Python is 32-bit"),
        ("aarch64", "armv7l", 32, "", "2.36", "Python is 32-bit"),
        ("x86_64", "x86_64", 64, QEMU, "2.36", "build one with --machine x86_64-v1 .* lacks x86-64-v2"),
        ("x86_64", "x86_64", 64, V2, "2.9", "needs glibc 2.28 or later, and this system has 2.9"),
        ("x86_64", "x86_64", 64, V2, "", "needs glibc 2.28 or later, and this system has none"),
        ("x86_64-v1", "aarch64", 64, "", "2.36", "build one with --machine aarch64"),
        ("x86_64-v1", "x86_64", 64, QEMU, "2.28", None),
        ("x86_64-v1", "x86_64", 64, V2, "2.36", None),
        (None, "armv7l", 32, "", "2.36", None),
    ],
)
def test_a_system_that_could_not_run_it_is_told_why(bundle, kernel, bits, flags, libc, refusal, tmp_path, monkeypatch):
    (tmp_path / "cpuinfo").write_text(flags)
    monkeypatch.setattr(installer, "_CPU_INFO", tmp_path / "cpuinfo")
    monkeypatch.setattr(installer, "sys", SimpleNamespace(maxsize=2 ** (bits - 1) - 1))
    monkeypatch.setattr(platform, "machine", lambda: kernel)
    monkeypatch.setattr(platform, "libc_ver", lambda: (libc and "glibc", libc))
    if bundle:
        (tmp_path / "bundle.json").write_text(json.dumps({"machine": bundle, "python": installer.PYTHON}))
    with pytest.raises(installer.InstallError, match=refusal) if refusal else nullcontext():
        installer._check_platform(tmp_path)


@pytest.mark.skipif(os.geteuid() != 0, reason="systemd-sysusers gives its files to root")
def test_the_account_has_serial_ports_and_no_login(tmp_path):
    (tmp_path / "etc").mkdir()
    run("systemd-sysusers", "--root", tmp_path, SOURCE / "systemd/edgephm.sysusers")
    [account] = [line for line in (tmp_path / "etc/passwd").read_text().splitlines() if line.startswith("edgephm:")]
    assert account.endswith("nologin")
    assert any(
        line.startswith("dialout:") and line.endswith(":edgephm")
        for line in (tmp_path / "etc/group").read_text().splitlines()
    )


def test_the_hub_is_installed_in_place_of_a_gateway_and_upgraded_with_a_copy_of_its_database(make_bundle, tmp_path):
    def carrying_the_hub(bundle):
        manifest = json.loads((bundle / "bundle.json").read_text())
        (bundle / "bundle.json").write_text(json.dumps(manifest | {"extras": ["postgres"]}))
        return bundle

    host, first = installer.Host(tmp_path / "root", installer.HUB), make_bundle("1")
    with pytest.raises(installer.InstallError, match="--extra hub"):
        installer.install(host, first)
    installer.install(host, carrying_the_hub(first))
    assert {unit.name for unit in host.units.iterdir()} == {"edgephm-hub.service", "edgephm-watch.service"}
    run(host.command, "hub", "token", "grafana", "-c", host.config)
    installer.install(installer.Host(host.root), carrying_the_hub(make_bundle("2")))
    [snapshot] = host.snapshots.iterdir()
    assert {path.stat().st_mode & 0o077 for path in (snapshot, host.state, host.state / "hub.db")} == {0}
    with closing(sqlite3.connect(snapshot)) as copy:
        assert copy.execute("SELECT name FROM accounts_token").fetchall() == [("grafana",)]
