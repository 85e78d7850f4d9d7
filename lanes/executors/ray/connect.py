"""Joins a cluster, or says within seconds why not. Left to itself, Ray would retry for minutes."""

import json
import logging
import platform
import socket
from concurrent.futures import ThreadPoolExecutor

import ray
from ray._private.authentication.authentication_utils import is_token_auth_enabled
from ray._private.services import find_node_ids
from ray._raylet import GcsClient  # type: ignore[attr-defined]
from ray.exceptions import AuthenticationError

from lanes.model.errors import LanesError

_REACH_TIMEOUT = 5.0
_ANSWER_TIMEOUT = 10.0


def join(address: str) -> None:
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _REACH_TIMEOUT).close()
    except OSError as error:
        raise LanesError(
            f"No Ray cluster answers at {address} ({error.strerror or error}). "
            "Check the address, or start its head: ray start --head"
        ) from None
    try:
        theirs, nodes = ThreadPoolExecutor(1).submit(_ask_head, address).result(_ANSWER_TIMEOUT)
    except AuthenticationError:
        raise LanesError(
            f"The Ray cluster at {address} refused this machine's token, or there is none. Put the cluster's "
            "token in ~/.ray/auth_token or RAY_AUTH_TOKEN, and set RAY_AUTH_MODE=token."
        ) from None
    except Exception as error:
        raise LanesError(
            f"What listens at {address} does not answer as the head of a Ray cluster. "
            "Give the port of `ray start --head`, usually 6379."
        ) from error
    _require_same_versions(address, theirs)
    if nodes.isdisjoint(find_node_ids()):  # type: ignore[no-untyped-call]
        raise LanesError(
            f"This machine is not a node of the Ray cluster at {address}, and Ray takes work only from one. "
            f"Join it, offering no lanes: ray start --address {address} --num-cpus 0"
        )
    ray.init(address, log_to_driver=False, logging_level=logging.WARNING)


def is_open_to_anyone() -> bool:
    return not is_token_auth_enabled()


def _ask_head(address: str) -> tuple[dict[str, str], set[str]]:
    """Its versions, and its living nodes."""
    head = GcsClient(address=address)
    versions = json.loads(head.internal_kv_get(b"CLUSTER_METADATA", namespace=b"cluster"))
    nodes = head.get_all_node_info().items()
    return versions, {node_id.hex() for node_id, node in nodes if node.state == node.ALIVE}


def _require_same_versions(address: str, theirs: dict[str, str]) -> None:
    pairs = (
        ("Ray", theirs["ray_version"], ray.__version__),
        ("Python", theirs["python_version"], platform.python_version()),
    )
    if differences := [f"{name} {other}, and this is {own}" for name, other, own in pairs if other != own]:
        raise LanesError(
            f"The Ray cluster at {address} has {'; and '.join(differences)}. "
            "Ray needs the very same versions on every machine: install the cluster's here."
        )
