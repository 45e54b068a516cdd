"""What each shell offers at the end of a line, with the completions that are installed under a root."""

from pathlib import Path

from stores.harness import Lab

BASH = """
source "$1"
shift
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_skidway skidway "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
printf '%s\\n' "${COMPREPLY[@]}"
"""

# zsh completes only on a terminal. The line gets a tab, and then runs a function that keeps its last word.
ZSH = """
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell "fpath+=$1; autoload compinit; compinit -u -d $PWD/zcompdump"
zpty -w shell 'skidway() { print -r -- ${@[-1]} >word; exit }'
zpty -w shell "$2"$'\\t'
zpty -r shell >/dev/null
cat word
"""


def complete_in_bash(lab: Lab, root: Path, line: str) -> list[str]:
    script = root / "usr/share/bash-completion/completions/skidway"
    return sorted(lab.run(["bash", "-c", BASH, "bash", script, *line.split(" ")]).split())


def complete_in_zsh(lab: Lab, root: Path, line: str) -> list[str]:
    """It gives the completed word, so only one must fit."""
    return lab.run(["zsh", "-f", "-c", ZSH, "zsh", root / "usr/share/zsh/vendor-completions", line]).split()


def complete_in_fish(lab: Lab, root: Path, line: str) -> list[str]:
    script, command = root / "usr/share/fish/vendor_completions.d/skidway.fish", "source $argv[1]; complete -C $argv[2]"
    offers = lab.run(["fish", "--no-config", "-c", command, script, line], environment={"HOME": str(lab.folder)})
    return [offer.split("\t")[0] for offer in offers.splitlines()]
