"""`promtool`, which conda-forge's Prometheus lacks."""

import os
import shutil

from .harness import Lab


def need_promtool(lab: Lab) -> None:
    """Puts it on PATH. Debian's package is unpacked, not installed, as that would start a server."""
    folder = lab.conda.parent.parent / "promtool"
    os.environ["PATH"] += f":{folder}/usr/bin"
    if shutil.which("promtool"):
        return
    (lab.folder / "lists/partial").mkdir(parents=True)
    settings = [f"Dir::State::Lists={lab.folder}/lists", f"Dir::Cache={lab.folder}", "APT::Sandbox::User=root"]
    apt = ["apt-get", "-qq", *(f"--option={setting}" for setting in settings)]
    lab.run([*apt, "update"])
    lab.run([*apt, "download", "prometheus"])
    folder.mkdir(parents=True, exist_ok=True)
    lab.run(["dpkg-deb", "--extract", *lab.folder.glob("prometheus_*.deb"), folder])
