"""The .deb: built by scripts/package, and installed by dpkg under a folder of its own."""

import re
import shlex
import shutil
import signal
import string
from pathlib import Path

from stores.harness import Lab, Store, require, wait_until

from .example import EXPECTED, IN_PRIVATE, PROJECT, require_example_works, require_notices, run_at_home
from .shells import complete_in_bash, complete_in_fish, complete_in_zsh

EXAMPLES = "usr/share/doc/skidway/examples"


def start(lab: Lab) -> Path:
    quick = {"DPKG_DEB_COMPRESSOR_TYPE": "none"}
    deb = lab.run([PROJECT / "scripts/package", lab.binary, lab.folder], environment=quick).splitlines()[-1]
    lab.run(["apt-get", "install", "--simulate", "--no-install-recommends", deb])
    root = lab.folder / "root"
    (root / "var/lib/dpkg").mkdir(parents=True)
    # That apt can meet the dependencies is known by now. The new root has none of them.
    forces = "--force-depends,script-chrootless,not-root,bad-path"
    lab.run(["dpkg", f"--root={root}", "--log=dpkg.log", "--path-include=*", forces, "--install", deb])
    return root


def runs_the_example(lab: Lab, root: Path) -> str:
    program, example = root / "usr/bin/skidway", root / EXAMPLES / "access-log"
    return require_example_works(lab.folder, lambda words: run_at_home(lab, [program, *words]), example)


def notices(_: Lab, root: Path) -> str:
    return require_notices(root)


def links(lab: Lab, root: Path) -> str:
    def run_with_config_in(folder: str, example: str, program: str, *flags: str) -> str:
        etc = lab.folder / f"etc-{program}"
        shutil.copytree(root / EXAMPLES / example, etc / folder)
        script = f'mount --bind {etc} /etc && cd /etc/{folder} && TZ=UTC exec "$@"'
        return run_at_home(lab, [*IN_PRIVATE, "sh", "-c", script, "sh", root / "usr/libexec/skidway" / program, *flags])

    printed = run_with_config_in("fluent-bit", "access-log", "fluent-bit")
    require(printed == EXPECTED, f"fluent-bit printed {printed}")
    # To Fluent Bit, -o names an output and -p sets an option.
    run_with_config_in("fluent", "nested-json", "fluentd", "-o", "own.log", "-p", ".", "--dry-run")
    return "each takes its program's flags, and finds its config under /etc"


def service(lab: Lab, root: Path) -> str:
    """It runs the unit's commands as systemd would."""
    unit = next(root.glob("**/system/skidway.service")).read_text()
    unit = re.sub(r"/usr/bin/skidway|/etc/skidway", lambda path: f"{root}{path[0]}", unit)
    (lab.folder / "skidway.service").write_text(unit)
    complaints = lab.run(["sh", "-c", "systemd-analyze verify --man=no --recursive-errors=no ./skidway.service 2>&1"])
    require("skidway" not in complaints, complaints)
    require(not list(root.glob("etc/systemd/system/*.wants/*")), "it is enabled before it has a config")
    require((root / "etc/default/skidway").stat().st_mode & 0o777 == 0o600, "anyone may read its variables")

    def commands(key: str) -> list[list[str]]:
        lines = re.findall(rf"^{key}=(.*)", unit, re.MULTILINE)
        return [shlex.split(string.Template(line).substitute(variables)) for line in lines]

    variables = dict(re.findall(r"^Environment=(\w+)=(.*)", unit, re.MULTILINE))
    config = Path(variables["SKIDWAY_CONFIG"])
    config.write_text(config.read_text().replace("/var/log/app", str(lab.folder / "app")))
    line, log, state = lab.folder / "app/a.log", lab.folder / "skidway.log", lab.folder / "state"
    line.parent.mkdir()

    def is_printed(text: str) -> bool:
        with open(line, "a") as out:
            out.write("hello\n")
        return text in log.read_text()

    [command] = commands("ExecStart")
    server = lab.serve("skidway", command, lambda: is_printed('"log":"hello"'), {"STATE_DIRECTORY": str(state)})
    process = server.process
    assert process
    variables["MAINPID"] = str(process.pid)
    config.write_text(config.read_text().replace("json_lines", "json_lines\n      json_date_key: reloaded"))
    for command in commands("ExecReload"):
        run_at_home(lab, list(command))
    wait_until(lambda: is_printed('"reloaded":'), "the reload changed nothing")
    server.stop(signal.SIGTERM)
    require(process.returncode == 0 and any(state.iterdir()), "it didn't end well, or kept no state")
    return "systemd-analyze accepts the unit, whose commands start, reload and stop"


def man_page(lab: Lab, root: Path) -> str:
    page, program = root / "usr/share/man/man1/skidway.1.gz", root / "usr/bin/skidway"
    complaints = lab.run(["sh", "-c", f"mandoc -T lint -W warning {page} || true"])
    require(not [line for line in complaints.splitlines() if "missing date" not in line], complaints)
    text = re.sub(".\b", "", lab.run(["mandoc", "-T", "ascii", "-O", "width=400", page]))
    general = lab.run([program, "--help"])
    commands = sorted(set(re.findall(r"skidway ([a-z][a-z-]+)", general)))
    helps = [general, *(lab.run([program, name, "--help"]) for name in [*commands, "--no-supervisor"])]
    for row in (row for each in helps for row in re.findall(r"^ +(-.*)", each, re.MULTILINE)):
        require(" ".join(row.replace("`", "").split()) in " ".join(text.split()), f"the page lacks {row}")
    offered = complete_in_bash(lab, root, "skidway ")
    require(offered == commands, f"--help names {commands}, and the completions {offered}")
    return f"mandoc accepts it, and it has each option of both products and of {', '.join(commands)}"


def completions(lab: Lab, root: Path) -> str:
    (lab.folder / "main.yaml").touch()
    for complete in [complete_in_bash, complete_in_zsh, complete_in_fish]:
        for line, expected in {
            "skidway dead": "dead-letters",
            "skidway --dry": "--dry-run",
            "skidway -c mai": "main.yaml",
            "skidway -i tail -o std": "stdout",
            "skidway dead-letters rep": "replay",
            "skidway dead-letters list --old": "--older-than",
            "skidway sql --format j": "json",
            "skidway generate sch": "schema",
        }.items():
            offered = complete(lab, root, line)
            require(offered == [expected], f"{complete.__name__} gave {offered} for {line!r}")
    return "bash, zsh and fish complete commands, options, files and plugins"


SUITE = Store(start, [runs_the_example, notices, links, service, man_page, completions])
