#!/usr/bin/env python3
"""Installs or upgrades edgephm as a service, from an unpacked bundle or a checkout. Safe to run again at any point.

Each release has a folder of its own, and is built and checked while the old one runs. One symbolic link then changes.
The service runs on the Python that runs this script.
"""

from __future__ import annotations  # so that an older Python gets as far as the message about itself

import argparse
import contextlib
import fcntl
import hashlib
import json
import os
import platform
import pwd
import shutil
import signal
import subprocess
import sys
import time
import venv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ACCOUNT = "edgephm"
WATCH_UNIT = "edgephm-watch.service"
SUPPORTED_PYTHONS = ("3.11", "3.12", "3.13")
PYTHON = "{}.{}".format(*sys.version_info)
SNAPSHOTS_KEPT = 3

SUPPORT_FILES = ("deploy", "systemd", "docs", "CHANGELOG.md")  # in a bundle, and copied into each release
EXTRAS = ("iec104", "dnp3", "iec61850", "hub", "postgres", "demo", "train")
OLDEST_GLIBC = (2, 28)  # Debian 10, Ubuntu 20.04, RHEL 8 and later
# From 2.4, NumPy's wheels need x86-64-v2, which early Atoms lack, and so does QEMU's default processor.
OLD_X86, OLD_X86_REQUIREMENTS = "x86_64-v1", ("numpy<2.4",)

_X86_V2 = {"pni", "ssse3", "sse4_1", "sse4_2", "popcnt", "cx16", "lahf_lm"}  # as Linux names them
_CPU_INFO = Path("/proc/cpuinfo")
_CODE = ("pyproject.toml", "edgephm", "simulator")
_COMPLETE = ".complete"  # the last file that a build writes


class InstallError(Exception):
    """The message is for the user."""


@dataclass(frozen=True)
class Service:
    """All that differs between installing a gateway and installing the hub."""

    name: str  # of its unit and of its state folder
    config_file: str
    database_file: str
    data_mode: int  # of its state and snapshot folders
    subcommand: tuple[str, ...] = ()  # before `check`, `backup` and `restore`
    required_extras: tuple[str, ...] = ()
    checkout_extras: tuple[str, ...] = ()  # added to those asked for, when there is no bundle
    next_step: str = ""  # printed after the first install


GATEWAY = Service(name="edgephm", config_file="edgephm.toml", database_file="edgephm.db", data_mode=0o750)
HUB = Service(
    name="edgephm-hub",
    config_file="hub.toml",
    database_file="hub.db",
    data_mode=0o700,
    subcommand=("hub",),
    required_extras=("hub",),
    checkout_extras=("postgres",),  # which includes `hub`
    next_step="Nobody can sign in until you run: sudo -u edgephm edgephm hub user add NAME --role administrator",
)


@dataclass
class Host:
    """The machine, or a scratch root, which has no account and no service manager."""

    root: Path
    service: Service = GATEWAY
    account: pwd.struct_passwd | None = None
    has_systemd: bool = False

    def __post_init__(self) -> None:
        self.home = self.root / "opt/edgephm"
        self.current = self.home / "current"
        self.releases = self.home / "releases"
        self.scratch = self.home / "tmp"  # /tmp is often small, and in memory
        self.command = self.root / "usr/local/bin/edgephm"
        self.units = self.root / "etc/systemd/system"
        installed = [service for service in (GATEWAY, HUB) if (self.units / f"{service.name}.service").exists()]
        if self.service == HUB and GATEWAY in installed:
            raise InstallError("this machine is a gateway; give the hub one of its own, or --uninstall first")
        if installed:
            self.service = installed[0]  # so an upgrade needs no flag
        self.unit = f"{self.service.name}.service"
        self.config = self.root / "etc/edgephm" / self.service.config_file
        self.state = self.root / "var/lib" / self.service.name
        self.cache = self.root / "var/cache/edgephm"
        self.snapshots = self.root / "var/backups/edgephm"

    def run(self, *command: str | Path, as_service: bool = False) -> None:
        account = self.account if as_service else None
        environment = {key: value for key, value in os.environ.items() if not key.startswith(("EDGEPHM_", "PYTHON"))}
        environment.setdefault("XDG_CONFIG_HOME", str(Path.home() / ".config"))  # pip's settings
        environment |= {"HOME": str(self.scratch), "TMPDIR": str(self.scratch)}
        # Root never loads compiled code from a folder that the service can write.
        environment["NUMBA_CACHE_DIR"] = str(self.cache if as_service else self.scratch)
        if self.root != Path("/"):
            environment["EDGEPHM_STATE_DIR"] = str(self.state)
        try:
            subprocess.run(
                command,
                check=True,
                cwd=self.root,
                env=environment,
                user=account and account.pw_uid,
                group=account and account.pw_gid,
                extra_groups=[] if account else None,
            )
        except subprocess.CalledProcessError:
            raise InstallError(f"this failed: {' '.join(map(str, command))}") from None

    def run_subcommand(self, release: Path, *arguments: str | Path, as_service: bool = False) -> None:
        """Run one of the service's own commands, with its configuration."""
        program = release / "bin/edgephm"
        self.run(program, *self.service.subcommand, *arguments, "-c", self.config, as_service=as_service)

    def systemctl(self, *arguments: str) -> None:
        if self.has_systemd:
            self.run("systemctl", *arguments)

    def is_running(self) -> bool:
        """Whether nobody has stopped the daemon, even if it keeps failing."""
        if not self.has_systemd:
            return False
        state = subprocess.run(["systemctl", "is-active", self.unit], capture_output=True, text=True).stdout
        return state.strip() not in ("inactive", "failed")

    def set_access(self, path: Path, mode: int, *, group_only: bool = False) -> None:
        """Set the mode, and make the service's account the owner, or only its group."""
        path.chmod(mode)
        if self.account:
            os.chown(path, 0 if group_only else self.account.pw_uid, self.account.pw_gid)


def install(host: Host, source: Path, *, start: bool = True, extras: Sequence[str] = ()) -> None:
    previous = host.current.resolve() if host.current.exists() else None
    if not _is_bundle(source):
        extras = [*extras, *host.service.checkout_extras]
    release = host.releases / _release_name(source, extras)
    _check_platform(source)
    _check_extras(source, [*extras, *host.service.required_extras])
    _create_missing_files(host, source)
    try:
        if not (release / _COMPLETE).exists():
            _build(host, source, release, extras)
        _report("Checking the configuration")
        host.run_subcommand(release, "check")
        _report("Compiling the kernels, which takes minutes on a small board")
        host.run(release / "bin/edgephm", "run", "--warm", as_service=True)
        if previous and previous != release:
            _upgrade(host, previous, release)
        else:
            _activate(host, release)
    except BaseException:
        if host.current.resolve() != release:
            shutil.rmtree(release, ignore_errors=True)
        raise
    if previous != release:
        _delete_old_files(host, release, previous)
    if start and previous in (None, release):
        host.systemctl("enable", "--now", host.unit)
    _report(f"edgephm is installed in {release}. Its configuration is {host.config}")
    if host.service.next_step and not previous:
        _report(host.service.next_step)


def uninstall(host: Host) -> None:
    installed = [unit for unit in (host.unit, WATCH_UNIT) if (host.units / unit).exists()]
    if installed:
        host.systemctl("disable", "--now", *installed)
    for unit in installed:
        (host.units / unit).unlink()
    host.systemctl("daemon-reload")
    if host.command.is_symlink():
        host.command.unlink()
    for folder in (host.cache, host.home):
        if folder.exists():
            shutil.rmtree(folder)
    _report(f"Uninstalled. Kept: {host.config.parent}, {host.state}, {host.snapshots} and the account that owns them")


def _is_bundle(source: Path) -> bool:
    return (source / "bundle.json").exists()


def _manifest(bundle: Path) -> Any:
    return json.loads((bundle / "bundle.json").read_bytes())


def _release_name(source: Path, extras: Sequence[str] = ()) -> str:
    """The same files on the same Python give the same name, so installing them again builds nothing."""
    digest = hashlib.sha256(" ".join([PYTHON, sys.base_prefix, *sorted(set(extras))]).encode())
    for part in ("bundle.json", *SUPPORT_FILES, *_CODE):
        for path in (source / part, *sorted((source / part).rglob("*"))):
            if path.is_file() and "__pycache__" not in path.parts:
                digest.update(bytes(path.relative_to(source)) + path.read_bytes())
    return digest.hexdigest()[:12]


def _create_missing_files(host: Host, source: Path) -> None:
    for folder in (host.releases, host.scratch, host.units, host.command.parent, host.config.parent):
        folder.mkdir(parents=True, exist_ok=True)
    data_mode = host.service.data_mode
    for folder, mode in ((host.state, data_mode), (host.snapshots, data_mode), (host.cache, 0o750)):
        folder.mkdir(parents=True, exist_ok=True)
        host.set_access(folder, mode)
    if not host.config.exists():
        sample = (source / "deploy" / host.config.name).read_text(encoding="utf-8")
        state_dir = json.dumps(str(host.state), ensure_ascii=False)
        _replace_file(host.config, sample.replace(f'"/var/lib/{host.service.name}"', state_dir))
        host.set_access(host.config, 0o640, group_only=True)
    watch_settings = host.config.with_name("watch.env")
    if not watch_settings.exists():
        _replace_file(watch_settings, (source / "deploy/watch.env").read_text(encoding="utf-8"))
        watch_settings.chmod(0o600)


def _build(host: Host, source: Path, release: Path, extras: Sequence[str]) -> None:
    _report(f"Building {release}")
    venv.create(release, clear=True, symlinks=True)
    python, options = release / "bin/python", ("--quiet", "--no-cache-dir", "--disable-pip-version-check")
    if _is_bundle(source):
        wheels = _verified_wheels(source)
        [pip] = [wheel for wheel in wheels if wheel.name.startswith("pip-")]
        wheels.remove(pip)
        host.run(python, pip / "pip", "--isolated", "install", *options, "--no-index", "--no-deps", *wheels)
    else:
        try:
            host.run(python, "-m", "ensurepip")
        except InstallError:
            raise InstallError(
                "this Python cannot install pip; add the package python3-venv, or use a bundle"
            ) from None
        further = OLD_X86_REQUIREMENTS if _machine() == OLD_X86 else ()
        project = f"{source}[{','.join(extras)}]" if extras else source
        host.run(python, "-m", "pip", "install", *options, "--prefer-binary", project, *further)
    for part in SUPPORT_FILES:
        if (source / part).is_dir():
            shutil.copytree(source / part, release / part, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(source / part, release)
    host.run("chmod", "-R", "a+rX,go-w", release)
    host.run("sync", "--file-system", release)
    (release / _COMPLETE).touch()


def _machine() -> str:
    """The `--machine` of the bundle that suits this one."""
    if platform.machine() == "x86_64" and not set(_CPU_INFO.read_text().split()) >= _X86_V2:
        return OLD_X86
    return platform.machine()


def _check_platform(source: Path) -> None:
    """`uname -m` tells only of the kernel, and not what the processor or the rest of the system can run."""
    machine, is_bundle = _machine(), _is_bundle(source)
    if sys.maxsize < 2**32 and (is_bundle or "64" in machine):  # pip too would go by the kernel, and ask for Numba
        raise InstallError(
            f"this system's Python is 32-bit, whatever its kernel ({platform.machine()}); "
            "install the 64-bit edition of the operating system"
        )
    if not is_bundle:
        return
    library, version = platform.libc_ver()
    if library != "glibc" or tuple(map(int, version.split(".")[:2])) < OLDEST_GLIBC:
        raise InstallError(
            "a bundle needs glibc {}.{} or later, and this system has {}".format(*OLDEST_GLIBC, version or "none")
        )
    manifest = _manifest(source)
    suitable = (machine, OLD_X86) if machine == "x86_64" else (machine,)
    if manifest["machine"] not in suitable or manifest["python"] != PYTHON:
        old = ", as this processor lacks x86-64-v2 (SSE4.2)" if machine == OLD_X86 else ""
        raise InstallError(
            f"this bundle is for {manifest['machine']} and Python {manifest['python']}; "
            f"build one with --machine {machine} --python {PYTHON}{old}"
        )


def _check_extras(source: Path, extras: Sequence[str]) -> None:
    """A bundle installs all that it carries, and can install nothing else."""
    if not _is_bundle(source):
        return
    carried = set(_manifest(source).get("extras", ()))
    if "postgres" in carried:
        carried.add("hub")
    for extra in extras:
        if extra not in carried:
            raise InstallError(f"this bundle does not carry {extra}; build one with --extra {extra}")


def _verified_wheels(source: Path) -> list[Path]:
    manifest = _manifest(source)
    wheels = [source / "wheels" / name for name in manifest["wheels"]]
    for wheel in wheels:
        if not wheel.exists() or hashlib.sha256(wheel.read_bytes()).hexdigest() != manifest["wheels"][wheel.name]:
            raise InstallError(f"{wheel} is missing or damaged; copy the bundle again")
    return wheels


def _activate(host: Host, release: Path) -> None:
    for unit in (host.unit, WATCH_UNIT):
        _replace_file(host.units / unit, (release / "systemd" / unit).read_text(encoding="utf-8"))
    _replace_link(host.current, release)
    _replace_link(host.command, host.current / "bin/edgephm")
    host.systemctl("daemon-reload")


def _upgrade(host: Host, previous: Path, release: Path) -> None:
    was_running, snapshot = host.is_running(), None
    try:
        host.systemctl("stop", host.unit)
        snapshot = _take_snapshot(host, release)
        _activate(host, release)
        if was_running:
            host.systemctl("start", host.unit)
    except BaseException:
        _report(f"The upgrade failed; going back to the release before it. `journalctl -u {host.unit}` may say why")
        host.systemctl("stop", host.unit)
        _activate(host, previous)
        if was_running:
            _start_previous_release(host, snapshot)
        raise
    host.systemctl("try-restart", "--no-block", WATCH_UNIT)


def _take_snapshot(host: Host, release: Path) -> Path | None:
    """The new release makes the copy, which changes nothing, since the old one may be why this is an upgrade."""
    import tomllib

    settings = tomllib.loads(host.config.read_text(encoding="utf-8-sig"))
    state = host.config.parent / settings.get("state_dir", host.state) if host.root == Path("/") else host.state
    if "database" in settings or not (state / host.service.database_file).exists():  # PostgreSQL, or nothing yet
        return None
    snapshot = host.snapshots / time.strftime(f"%Y%m%dT%H%M%SZ-before-{release.name}.db", time.gmtime())
    host.run_subcommand(release, "backup", snapshot, as_service=True)
    return snapshot


def _start_previous_release(host: Host, snapshot: Path | None) -> None:
    """The store may hold newer readings than the snapshot, so it is replaced only if the old release cannot use it."""
    try:
        host.systemctl("start", host.unit)
    except InstallError:
        if not snapshot:
            raise
        host.systemctl("stop", host.unit)
        try:
            host.run_subcommand(host.current, "restore", snapshot, as_service=True)
        finally:
            host.systemctl("start", host.unit)


def _delete_old_files(host: Host, release: Path, previous: Path | None) -> None:
    for old in set(host.releases.iterdir()) - {release, previous}:
        shutil.rmtree(old)
    for snapshot in sorted(host.snapshots.glob("*-before-*.db"))[:-SNAPSHOTS_KEPT]:
        snapshot.unlink()
    older = ("-type", "f", "!", "-newer", release / _COMPLETE)
    host.run("find", host.cache, "-mindepth", "1", "(", *older, "-o", "-empty", ")", "-delete", as_service=True)


def _replace_file(path: Path, text: str) -> None:
    draft = path.with_name(f".{path.name}.new")
    with draft.open("w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def _replace_link(link: Path, target: Path) -> None:
    draft = link.with_name(f".{link.name}.new")
    draft.unlink(missing_ok=True)
    draft.symlink_to(os.path.relpath(target, link.parent.resolve()))
    draft.replace(link)


def _report(words: str) -> None:
    with contextlib.suppress(OSError):  # the terminal has gone
        print(words, file=sys.stderr, flush=True)


def _this_machine(source: Path, service: Service) -> Host:
    if os.geteuid() != 0:
        raise InstallError("run this as root, or try it with --root DIR")
    if not Path("/run/systemd/system").is_dir():
        raise InstallError("systemd is not running here; to lay the files out anyway, give --root DIR")
    if Path(sys.base_prefix).resolve().parts[1:2] in (("root",), ("home",)):
        raise InstallError(f"the service cannot see a Python in {sys.base_prefix}; run this with /usr/bin/python3")
    subprocess.run(["systemd-sysusers", source / "systemd/edgephm.sysusers"], check=True)
    return Host(Path("/"), service, pwd.getpwnam(ACCOUNT), has_systemd=True)


def _run(arguments: argparse.Namespace) -> None:
    if PYTHON not in SUPPORTED_PYTHONS:
        raise InstallError(f"edgephm needs Python {', '.join(SUPPORTED_PYTHONS)}, and this is {PYTHON}")
    source = Path(__file__).resolve().parent.parent
    if not arguments.uninstall and not any((source / name).exists() for name in ("bundle.json", "pyproject.toml")):
        raise InstallError("this copy can only --uninstall; to install, run the one in a bundle or a checkout")
    root = arguments.root.resolve()
    service = HUB if arguments.hub else GATEWAY
    host = _this_machine(source, service) if root == Path("/") else Host(root, service)
    host.home.mkdir(parents=True, exist_ok=True)
    try:
        fcntl.flock(os.open(host.home, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise InstallError("another installer is running") from None
    try:
        if arguments.uninstall:
            uninstall(host)
        else:
            install(host, source, start=not arguments.no_start, extras=arguments.extra)
    finally:
        shutil.rmtree(host.scratch, ignore_errors=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--uninstall", action="store_true", help="remove the program; keep data and configuration")
    parser.add_argument("--hub", action="store_true", help="make this machine the hub, not a gateway")
    parser.add_argument("--extra", action="append", default=[], choices=EXTRAS, help="from a checkout: install it too")
    parser.add_argument("--no-start", action="store_true", help="do not enable or start the daemon")
    parser.add_argument(
        "--root", type=Path, default=Path("/"), metavar="DIR", help="touch nothing outside DIR: no account, no service"
    )
    arguments = parser.parse_args()
    os.umask(0o022)
    # A dropped SSH session must not leave the service stopped halfway through an upgrade.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        _run(arguments)
    except (InstallError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"install: {error}")
    except KeyboardInterrupt:
        sys.exit("install: interrupted")


if __name__ == "__main__":
    main()
