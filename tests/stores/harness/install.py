"""Installs a store's packages. Those of conda-forge and PyPI go in the store's own folder."""

import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from checks import require


def debian(packages: Sequence[str]) -> None:
    script = 'set -e; source scripts/tools.sh; need_debian_packages "$@"'
    subprocess.run(["bash", "-c", script, "bash", *packages], check=True)


def conda(packages: Sequence[str], prefix: Path) -> None:
    if _lacks(packages, prefix):
        require(
            shutil.which("micromamba") is not None,
            f"micromamba is not on PATH. Install it, as it brings {', '.join(packages)} from conda-forge.",
        )
        with _afresh(packages, prefix):
            create = ["micromamba", "create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
            subprocess.run([*create, "--prefix", str(prefix), *packages], check=True)


def pypi(packages: Sequence[str], prefix: Path) -> None:
    if _lacks(packages, prefix):
        with _afresh(packages, prefix):
            subprocess.run([sys.executable, "-m", "venv", prefix], check=True)
            install = [str(prefix / "bin/pip"), "install", "--quiet", "--disable-pip-version-check"]
            subprocess.run([*install, *packages], check=True)


def _lacks(packages: Sequence[str], prefix: Path) -> bool:
    stamp = prefix / "installed.txt"
    return list(packages) != (stamp.read_text().splitlines() if stamp.exists() else [])


@contextmanager
def _afresh(packages: Sequence[str], prefix: Path) -> Iterator[None]:
    print(f"Installing {', '.join(packages)}", flush=True)
    shutil.rmtree(prefix, ignore_errors=True)
    yield
    (prefix / "installed.txt").write_text("\n".join(packages))
