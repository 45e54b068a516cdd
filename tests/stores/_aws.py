"""What the tests of AWS's services share. Agents and clients have keys of their own, and ask no metadata address."""

import re
from collections.abc import Callable
from typing import Any

from .harness import Lab, Rig, wait_until

REGION = "eu-west-1"
KEYS = {"AWS_ACCESS_KEY_ID": "skidway", "AWS_SECRET_ACCESS_KEY": "only-for-tests"}
NO_METADATA = {"AWS_EC2_METADATA_DISABLED": "true"}


def client(service: str, endpoint: str, **keys: str) -> Any:
    import boto3
    from botocore.config import Config

    config = Config(proxies={}, retries={"total_max_attempts": 1})
    keys = keys or {name.lower(): value for name, value in KEYS.items()}
    return boto3.client(service, endpoint_url=endpoint, region_name=REGION, config=config, **keys)


def agent_with(lab: Lab, variables: dict[str, str], name: str = "agent") -> Rig:
    """It has no other AWS variables than these, and no proxy."""
    agent = lab.agent(name)
    kept = {key: value for key, value in agent.environment.items() if not re.match(r"(?i)aws_|.*_proxy$", key)}
    agent.environment = kept | NO_METADATA | variables
    return agent


def fluentd_config(agent: Rig, output: str) -> None:
    """Tails JSON lines with the tag `app.web`."""
    agent.write_config(
        "fluent.conf",
        f"""
        <source>
          @type tail
          path {agent.log}
          pos_file {agent.folder}/app.pos
          read_from_head true
          tag app.web
          <parse>
            @type json
          </parse>
        </source>
        <match **>
          aws_key_id {KEYS["AWS_ACCESS_KEY_ID"]}
          aws_sec_key {KEYS["AWS_SECRET_ACCESS_KEY"]}
          {output}
        </match>
        """,
    )


def numbers(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"seq=(\d+);", text)]


def wait_for_all(count: int, stored: Callable[[], str]) -> int:
    """Gives the number of repeats."""
    wait_until(lambda: set(numbers(stored())) == set(range(count)), "records are missing")
    return len(numbers(stored())) - count
