"""The JSON Schema, as the `jsonschema` validator reads it."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from jsonschema import Draft7Validator
from stores.harness import Lab, Store, require

from .example import PROJECT

CASE_FILE = re.compile(r"^-- (\S+\.ya?ml) --\n(.*?)(?=^-- .* --$|\Z)", re.MULTILINE | re.DOTALL)

SOUND = """
service: {flush: 1, log_level: info}
parsers: [{name: app, format: json}]
pipeline:
  inputs:
    - {name: tail, path: a.log, read_from_head: on, mem_buf_limit: 5MB, processors: {logs: [{name: grep, regex: a b}]}}
  filters: [{name: nest, match: "*", operation: lift, nested_under: a}]
  outputs: [{name: "null", match: "*", workers: 2}]
"""
OTHER_SPELLINGS = [
    ("read_from_head", "Read_From_Head"),
    ("read_from_head", "readFromHead"),
    ("name: tail", "Name: TAIL"),
    ("operation: lift", "operation: Lift"),
    ("workers: 2", 'workers: "${WORKERS:-2}"'),
    ("regex: a b", "exclude: [a b, c d]"),
]
MISTAKES = [
    ("pipeline", "pipelines"),
    ("inputs", "input"),
    ("flush", "flsuh"),
    ("log_level: info", "log_level: loud"),
    ("format: json", "time_key: t"),
    ("name: tail", "name: tial"),
    ("name: tail, ", ""),
    ("path: a.log, ", ""),
    ("read_from_head", "read_from_start"),
    ("read_from_head", "Read_From_Start"),
    ("head: on", "head: maybe"),
    ("5MB", "plenty"),
    ("logs:", "log:"),
    ("regex: a b", "regexp: a b"),
    ('name: nest, match: "*"', "name: nest"),
    ("name: nest", "name: content_modifier"),
    ("operation: lift", "operation: raise"),
    ("workers: 2", "workers: [2]"),
    ("workers: 2", "workers: many"),
]


def start(lab: Lab) -> Any:
    schema = json.loads(lab.run([lab.binary, "generate", "schema"]))
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


def faults(validator: Any, text: str, loader: Any = yaml.SafeLoader) -> list[str]:
    errors = [error for document in yaml.load_all(text, loader) for error in validator.iter_errors(document)]
    return [f"{error.json_path}: {error.message[:200]}" for error in errors]


def complaints(lab: Lab, text: str) -> str:
    agent = lab.agent(f"agent-{len(lab.logs)}")
    agent.write_config("main.yaml", text)
    return agent.command("--dry-run").stderr.replace("configuration test is successful\n", "")


def is_config(text: str) -> bool:
    try:
        return any(isinstance(each, dict) and "pipeline" in each for each in list(yaml.safe_load_all(text)))
    except yaml.YAMLError:
        return False


def configs_in(*folders: str) -> Iterator[tuple[Path, str]]:
    for path in sorted(path for folder in folders for path in (PROJECT / folder).rglob("*.yaml")):
        if is_config(path.read_text()):
            yield path, path.read_text()


def takes_the_examples(_: Lab, validator: Any) -> str:
    configs = list(configs_in("examples", "packaging", "bench/workloads"))
    for path, text in configs:
        # To YAML 1.1 `on` is a boolean, and to 1.2 text. The second loader takes every value as text.
        found = faults(validator, text) + faults(validator, text, yaml.BaseLoader)
        require(not found, f"{path}: {found}")
    require(len(configs) > 10, "the configs weren't found")
    return f"{len(configs)} configs"


def takes_the_cases(lab: Lab, validator: Any) -> str:
    """Some cases have mistakes on purpose, and Skidway must then complain too."""
    taken, refused = 0, 0
    for path in sorted((PROJECT / "tests/compat/cases").rglob("*.case")):
        for _, written in CASE_FILE.findall(path.read_text(errors="replace")):
            text = re.sub("@(SINK_)?PORT@", "1", written).replace("@DIR@", ".")
            if not is_config(text):
                continue
            found = faults(validator, text)
            require(not found or complaints(lab, text) != "", f"{path}: {found}")
            taken, refused = taken + (not found), refused + bool(found)
    require(taken > 10 * refused, f"it took {taken} and refused {refused}")
    return f"it took {taken}, and refused {refused} that Skidway complains of too"


def agrees_with_skidway(lab: Lab, validator: Any) -> str:
    for old, new in [("", ""), *OTHER_SPELLINGS, *MISTAKES]:
        text, is_mistake = SOUND.replace(old, new, 1), (old, new) in MISTAKES
        verdicts = faults(validator, text), complaints(lab, text)
        require(all(bool(each) == is_mistake for each in verdicts), f"{new!r} for {old!r} gives {verdicts}")
    return f"both refuse {len(MISTAKES)} mistakes, and take {len(OTHER_SPELLINGS)} other spellings"


SUITE = Store(start, [takes_the_examples, takes_the_cases, agrees_with_skidway])
