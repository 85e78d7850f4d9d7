"""Reads the services of docker-compose.yml, so that the tests run the very commands that it does."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

import yaml

TOP = Path(__file__).resolve().parents[3]
SERVICES = yaml.safe_load((TOP / "docker-compose.yml").read_text())["services"]


class Service(NamedTuple):
    entrypoint: list
    command: list
    env: dict
    probe: list


def service(name, variables):
    """Nothing is taken from this machine's own environment."""

    def fill(text):
        def value(found):
            return variables.get(found[1], found[3]) if found[2] == "-" else variables[found[1]]

        return re.sub(r"\$\{(\w+):([-?])([^}]*)\}", value, text).replace("$$", "$")

    def words(field):
        return shlex.split(fill(field)) if isinstance(field, str) else [fill(word) for word in field]

    written = SERVICES[name]
    return Service(
        entrypoint=words(written.get("entrypoint", [])),
        command=words(written["command"]),
        env={key: fill(value) for key, value in written["environment"].items() if value is not None},
        probe=words(written.get("healthcheck", {}).get("test", []))[1:],
    )
