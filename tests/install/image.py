"""The files of the minimal image, tried with `chroot`, which needs no container engine."""

import json
import re
import shutil
from pathlib import Path

from stores.harness import Lab, Store, require

from .example import EXAMPLE, EXPECTED, IN_PRIVATE, PROJECT, require_example_works, require_notices

DOCKERFILE = (PROJECT / "Dockerfile").read_text()


def start(lab: Lab) -> Path:
    lab.run([PROJECT / "packaging/image-root", lab.binary, "root"])
    # A container engine brings /dev.
    (lab.folder / "root/dev").mkdir()
    (lab.folder / "root/dev/null").touch()
    return lab.folder / "root"


def instruction(name: str) -> list[str]:
    """The words of its last use, which is in the minimal image."""
    return list(json.loads(re.findall(rf"^{name} (.*)", DOCKERFILE, re.MULTILINE)[-1]))


def run_inside(lab: Lab, root: Path, command: list[str]) -> str:
    variables = re.findall(r"^ENV (.*)", DOCKERFILE, re.MULTILINE)
    return lab.run(["env", "--ignore-environment", *variables, *IN_PRIVATE, f"--root={root}", *command])


def runs_the_example(lab: Lab, root: Path) -> str:
    run_inside(lab, root, [*instruction("ENTRYPOINT"), *instruction("CMD"), "--dry-run"])
    seen = require_example_works(root, lambda words: run_inside(lab, root, [*instruction("ENTRYPOINT"), *words]))
    return f"{seen}; the default command is sound"


def notices(_: Lab, root: Path) -> str:
    require((root / "usr/share/doc/libc6/copyright").is_file(), "the C library has no notice")
    return require_notices(root)


def stands_in_for_fluent_bit(lab: Lab, root: Path) -> str:
    shutil.copytree(EXAMPLE, root / "fluent-bit/etc", dirs_exist_ok=True)
    printed = run_inside(lab, root, ["/fluent-bit/bin/fluent-bit", "--workdir=/fluent-bit/etc"])
    require(printed == EXPECTED, f"it printed {printed}")
    return "the program and the config are found where Fluent Bit's image has them"


def has_what_is_loaded_later(lab: Lab, root: Path) -> str:
    [loader], [systemd] = root.glob("lib*/ld-linux*"), root.glob("**/libsystemd.so.0")
    run_inside(lab, root, [f"/{loader.relative_to(root)}", "--list", f"/{systemd.relative_to(root)}"])
    for name in ["etc/ssl/certs/ca-certificates.crt", "usr/share/zoneinfo/Europe/Berlin"]:
        require((root / name).stat().st_size > 0, f"{name} is empty")
    return "libsystemd with all that it needs, certificates and time zones"


SUITE = Store(start, [runs_the_example, notices, stands_in_for_fluent_bit, has_what_is_loaded_later])
