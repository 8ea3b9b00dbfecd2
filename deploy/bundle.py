#!/usr/bin/env python3
"""Builds one archive that installs edgephm on a gateway with no internet. Needs pip and a package index."""

import argparse
import hashlib
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path

from install import EXTRAS, OLD_X86, OLD_X86_REQUIREMENTS, OLDEST_GLIBC, SUPPORT_FILES

SOURCE = Path(__file__).resolve().parent.parent
_, GLIBC_MINOR = OLDEST_GLIBC
_OLDEST_GLIBC_MINOR = 5


def build(machine: str, python: str, destination: Path, extras: Sequence[str] = ()) -> Path:
    with tempfile.TemporaryDirectory() as work:
        wheels = Path(work, "wheels")
        _uv(Path(work), "build", "--quiet", "--wheel", "--no-create-gitignore", "--out-dir", wheels, SOURCE)
        [own] = wheels.iterdir()
        _download(_resolve(machine, python, Path(work), extras), machine, python, wheels)
        version = own.name.split("-")[1]
        manifest = {
            "format": 1,
            "machine": machine,
            "python": python,
            "extras": sorted(set(extras)),
            "wheels": {
                wheel.name: hashlib.sha256(wheel.read_bytes()).hexdigest() for wheel in sorted(wheels.iterdir())
            },
        }
        Path(work, "bundle.json").write_text(json.dumps(manifest, indent=2) + "\n")
        name = f"edgephm-{version}-{machine}-py{python}"
        draft = Path(work, f"{name}.tar")  # not compressed, since the wheels are
        with tarfile.open(draft, "w") as archive:
            for path in (wheels, Path(work, "bundle.json"), *(SOURCE / part for part in SUPPORT_FILES)):
                archive.add(path, f"{name}/{path.name}", filter=_owned_by_root)
        destination.mkdir(parents=True, exist_ok=True)
        return Path(shutil.move(draft, destination / draft.name))


def _resolve(machine: str, python: str, work: Path, extras: Sequence[str] = ()) -> Path:
    """pip would judge markers such as Numba's by this machine and this Python; uv judges them by the target's."""
    further = [
        "pip",
        *(OLD_X86_REQUIREMENTS if machine == OLD_X86 else ()),
    ]  # a gateway may have neither pip nor ensurepip
    further_file = work / "further.in"
    further_file.write_text("\n".join(further))
    target = ("--python-platform", f"{_architecture(machine)}-manylinux_2_{GLIBC_MINOR}", "--python-version", python)
    options = ("--quiet", "--python", sys.executable, "--only-binary", ":all:", "--generate-hashes")
    wanted: list[str | Path] = [SOURCE / "pyproject.toml", further_file, *(f"--extra={extra}" for extra in extras)]
    _uv(work, "pip", "compile", *options, *target, "-o", work / "pins.txt", *wanted)
    return work / "pins.txt"


def _download(pins: Path, machine: str, python: str, wheels: Path) -> None:
    tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(GLIBC_MINOR, _OLDEST_GLIBC_MINOR - 1, -1))]
    target = (
        *(f"--platform={tag}_{_architecture(machine)}" for tag in tags),
        "--python-version",
        python,
        "--implementation",
        "cp",
    )
    _run_module(
        "pip", "download", "--quiet", "--no-deps", "--only-binary", ":all:", *target, "-r", pins, "--dest", wheels
    )


def _architecture(machine: str) -> str:
    return machine.partition("-")[0]


def _owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    """Unpacked by root, the files must not belong to whoever has the builder's user id there."""
    member.uid = member.gid = 0
    member.uname = member.gname = "root"
    return None if member.name.endswith("__pycache__") else member


def _uv(work: Path, *arguments: str | Path) -> None:
    """Where this environment has no uv, one is fetched for this build alone."""
    if not (importlib.util.find_spec("uv") or (work / "tools").exists()):
        _run_module("pip", "install", "--quiet", "--disable-pip-version-check", "--target", work / "tools", "uv")
    _run_module("uv", *arguments, PYTHONPATH=str(work / "tools"))


def _run_module(name: str, *arguments: str | Path, **environment: str) -> None:
    if subprocess.run([sys.executable, "-m", name, *arguments], env=os.environ | environment, check=False).returncode:
        sys.exit(f"{name} failed, so no bundle was written")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--machine",
        required=True,
        choices=("x86_64", OLD_X86, "aarch64"),
        help=f"uname -m on the gateway, or {OLD_X86} for a processor without SSE4.2",
    )
    parser.add_argument("--python", required=True, choices=("3.11", "3.12", "3.13"), help="python3 -V on the gateway")
    parser.add_argument("--extra", action="append", default=[], choices=EXTRAS, help="carry this too; may be repeated")
    parser.add_argument("--output", type=Path, default=Path("dist"), metavar="DIR", help="by default, dist")
    arguments = parser.parse_args()
    print(build(arguments.machine, arguments.python, arguments.output, arguments.extra))


if __name__ == "__main__":
    main()
