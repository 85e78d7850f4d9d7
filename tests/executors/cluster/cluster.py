"""A real Ray cluster, started by the commands of docker-compose.yml, each service on a machine of its own."""

import os
import time
from contextlib import contextmanager
from unittest.mock import patch

from tests.executors.cluster.compose import service
from tests.executors.cluster.network import PATH, Network
from tests.project import LANES, Project


def until(condition, what, timeout=90):
    """For what sends no event, such as a file that grows or a process that is not ours."""
    deadline = time.monotonic() + timeout
    while not (found := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.1)
    return found


class Cluster:
    """Of all that lies under `top`, a worker sees only its own home, and `evidence`."""

    def __init__(self, top, worker_lanes=2):
        self.top = top
        self.evidence = top / "evidence"  # where scripted agents and the tests signal to each other
        self.evidence.mkdir()
        self.workers = {}
        self._variables = {"RAY_AUTH_TOKEN": os.urandom(32).hex(), "WORKER_LANES": str(worker_lanes)}
        self._network = Network(top)
        self._probes = []

    def start(self):
        self.head = self._serve("head", "head")
        self.await_health()
        self.add_worker("worker-1")
        self.add_worker("worker-2")
        self.user = self.machine("user")
        joined = self.run_service(self.user, "--help")
        assert joined.returncode == 0, joined.stderr
        self.await_health()

    def close(self):
        self._network.close()

    def machine(self, name):
        return self._network.add(name)

    def home(self, name):
        return self.top / "machines" / name / "home"

    def env(self, service_name):
        home = self.top / "home"
        own = {"PATH": f"{home}/bin:{PATH}", "HOME": str(home), "LANG": "C.UTF-8", "GIT_CONFIG_NOSYSTEM": "1"}
        temporary = {"TMPDIR": "/dev/shm", "RAY_TMPDIR": "/dev/shm"}
        names = {"GRPC_DNS_RESOLVER": "native"}  # there is no name server, only /etc/hosts
        return own | temporary | names | service(service_name, self._variables).env

    def add_worker(self, name):
        self.workers[name] = self._serve(name, "worker", {"NODE_API_KEY": f"key-of-{name}-0123456789abcdef"})

    def remove_worker(self, name):
        self.workers.pop(name).kill()

    def run_service(self, machine, *args, project=None):
        """As `docker compose run lanes ARGS` does."""
        lanes = service("lanes", self._variables)
        env = self.env("lanes") | {"HOME": project.env["HOME"] if project else "/dev/shm"}
        return machine.run(
            [*lanes.entrypoint, *(args or lanes.command)], env, project.path if project else "/"
        )

    def _serve(self, name, service_name, more_env=()):
        machine, own = self.machine(name), self.home(name).parent
        (own / "evidence").mkdir(parents=True, exist_ok=True)
        self.home(name).mkdir(exist_ok=True)
        (self.home(name) / "ray_bootstrap_config.yaml").write_text("{}\n")  # as in the image
        machine.shell(
            'mount --bind "$1" "$2/evidence"; mount --rbind "$2" "$3"', self.evidence, own, self.top
        )
        described, env = service(service_name, self._variables), self.env(service_name) | dict(more_env)
        process = machine.start(described.command, env, own / "service.log")
        self._probes.append((machine, described.probe, env, process, own / "service.log"))
        return machine

    def await_health(self):
        while self._probes:
            self._await(*self._probes.pop())

    def _await(self, machine, probe, env, process, log):
        def has_started():
            assert process.poll() is None, log.read_text()
            return "Ray runtime started" in log.read_text()

        until(has_started, f"{machine.name} to start")
        checked = machine.run(probe, env)
        assert checked.returncode == 0, checked.stderr

    @contextmanager
    def project(self, root):
        """One whose every command runs on the user's machine, with --ray."""
        project = Project(root)
        project.scratch = self.evidence / root.name
        project.scratch.mkdir()
        project.env = self.env("lanes") | project.env | {"SCRATCH": str(project.scratch)}
        with patch("tests.project.LANES", self.user.command(LANES)):
            yield project
