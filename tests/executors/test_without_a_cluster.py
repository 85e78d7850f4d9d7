"""What can be shown of the Ray executor with no Ray running."""

import io
import os
import subprocess
import sys

import pytest

from lanes.executors.ray import packs
from lanes.executors.ray.placement import Offer, choose, room_for
from lanes.git.command import Git
from tests.executors.cluster.compose import SERVICES
from tests.executors.stories import script_agent
from tests.project import Project


def test_a_local_run_never_imports_ray(project):
    """In any of its processes: they all inherit the path on which this stand-in comes first."""
    project.write({"../site/ray/__init__.py": f"open({str(project.scratch / 'imported')!r}, 'w')"})
    env = {"PYTHONPATH": str(project.root / "site")}
    script_agent(project, "touch a", 'check = ["true"]')
    project.board({"id": "a"})
    project.lanes("run", env=env)

    assert project.landed() == ["a"] and not (project.scratch / "imported").exists()
    subprocess.run([sys.executable, "-c", "import ray"], env=env, check=True)
    assert (project.scratch / "imported").exists()


@pytest.fixture
def without_ray(project):
    project.write({"../site/sitecustomize.py": "import sys; sys.modules['ray'] = None"})
    project.env["PYTHONPATH"] = str(project.root / "site")
    return project


def test_asking_for_ray_without_it_says_how_to_install_it(without_ray):
    assert "pip install '.[ray]'" in without_ray.lanes("run", "--ray", "head:6379", code=1).stderr


@pytest.mark.parametrize("address", ["auto", "local", "head", "ray://head:10001", "head:0", "head:99999"])
def test_the_address_must_be_explicit(without_ray, address):
    assert "HOST:PORT" in without_ray.lanes("run", "--ray", address, code=64).stderr


@pytest.mark.parametrize("need", ["CPU", "CPU=0", "CPU=1.5", "=1", "GPU=nan", "GPU=inf", "GPU=-1"])
def test_a_bad_resource_is_refused(without_ray, need):
    done = without_ray.lanes("run", "--ray", "head:6379", "--ray-resources", need, code=64)
    assert "NAME=AMOUNT" in done.stderr


def test_the_scarcest_resource_decides_the_room():
    assert room_for({"CPU": 0.1}, {"CPU": 0.3}) == 3
    assert room_for({"CPU": 1, "GPU": 1}, {"CPU": 8, "GPU": 2}) == 2
    assert room_for({"CPU": 1, "GPU": 1}, {"CPU": 8}) == 0


def test_every_agent_of_the_mix_gets_a_lane_and_the_rest_spread_until_there_is_no_room():
    nodes = {"a": ("claude", 2), "b": ("claude", 2), "c": ("pi", 1), "d": ("codex", 1)}
    offers = [Offer(name, frozenset({agent}), 0, room) for name, (agent, room) in nodes.items()]
    order = ""
    while (at := choose(offers, ["claude", "codex"])) is not None:
        order += offers[at].name
        offers[at] = offers[at]._replace(lanes=offers[at].lanes + 1, room=offers[at].room - 1)

    assert order == "adbabc"


@pytest.mark.parametrize("hash_name", ["sha1", "sha256"])
def test_a_pack_holds_only_what_the_other_side_lacks(tmp_path, hash_name):
    here, there = (Project(tmp_path, name, [f"--object-format={hash_name}"]) for name in ("here", "there"))

    def send(had):
        tip = here.git("rev-parse", "HEAD")
        pack = b"".join(packs.make(Git(here.path), [tip], had))
        packs.take(Git(there.path), io.BytesIO(pack), {"refs/lanes/got": tip})
        return tip, len(pack)

    text = "".join(f"{number**7}\n" for number in range(20_000))
    here.commit({"long": text} | {f"many/{number}": str(number) for number in range(200)})
    first, whole = send([])
    here.commit({"long": text + "one more line\n"})
    _, change = send([first])

    assert change < 1000 and whole > 100_000
    assert there.git("show", "refs/lanes/got:long").endswith("one more line")
    assert packs.present(Git(there.path), [first, "f" * len(first)]) == [first]
    there.git("fsck")


def test_a_change_does_not_go_back_to_its_node_when_it_lands_on_another_parent(project):
    start, text = project.git("rev-parse", "HEAD"), os.urandom(50_000).hex()
    project.commit({"large": text})
    attempt = project.git("rev-parse", "HEAD")
    project.git("switch", "-q", "--detach", start)
    project.commit({"other": "landed first"})
    project.commit({"large": text})

    assert len(b"".join(packs.make(Git(project.path), ["HEAD"], [start, attempt]))) < 1000


@pytest.mark.parametrize("name", SERVICES)
def test_each_compose_service_is_closed_to_the_outside(name):
    service = SERVICES[name]
    assert not {"ports", "network_mode", "privileged"} & service.keys()
    assert service["environment"]["RAY_AUTH_MODE"] == "token"
    assert service["environment"]["RAY_USAGE_STATS_ENABLED"] == "0"
    assert ("ANTHROPIC_API_KEY" in service["environment"]) == (name == "worker")
