"""Machines made of namespaces, on a private network with no route out.

Each has its own processes, address, name and /dev/shm. Ending its first process ends all the others.
"""

import os
import select
import shutil
import subprocess
import sys
from pathlib import Path

import psutil

PATH = f"{Path(sys.executable).parent}:/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin"
_AS_ROOT = os.getuid() == 0
_NEW_USER = [] if _AS_ROOT else ["--map-root-user"]
_SAME_USER = [] if _AS_ROOT else ["--user", "--preserve-credentials"]
_OWN = ["--net", "--mount", "--uts", "--pid"]
_SUBNET = "10.77.0"

# Each first process waits on a pipe from the test, so none outlives a test that is killed.
_SWITCH = "ip link add name switch type bridge; ip link set switch up; echo up; read _"
_MACHINE = """
name=$1 hosts=$2
mount -t tmpfs tmpfs /dev/shm
mount --bind "$hosts" /etc/hosts
[ ! -e /etc/resolv.conf ] || mount --bind /dev/null /etc/resolv.conf
echo "$name" > /proc/sys/kernel/hostname || hostname "$name"
ip link set lo up
echo up
exec "$0" -c 'import os, signal; signal.signal(signal.SIGCHLD, signal.SIG_IGN); os.read(0, 1)'
"""


def unavailable():
    """Why no such network can be made here, if none can."""
    for tool in ("unshare", "nsenter", "ip"):
        if not shutil.which(tool, path=PATH):
            return f"{tool} is not installed"
    probe = "ip link add name s type bridge && ip link add name a type veth peer name b"
    done = subprocess.run(
        ["unshare", *_NEW_USER, *_OWN, "--fork", "--mount-proc", "sh", "-c", probe],
        env={"PATH": PATH},
        capture_output=True,
        text=True,
    )
    return f"no namespace can be made: {done.stderr.strip()}" if done.returncode else None


def _hold(argv):
    process = subprocess.Popen(argv, env={"PATH": PATH}, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert select.select([process.stdout], [], [], 60)[0] and process.stdout.readline() == b"up\n"
    return process


def _shell(inside, script, *args):
    subprocess.run([*inside, "sh", "-ec", script, "sh", *map(str, args)], env={"PATH": PATH}, check=True)


class Network:
    def __init__(self, folder):
        self.hosts = folder / "hosts"
        self.hosts.write_text("127.0.0.1 localhost\n")
        self.machines = []
        self._switch = _hold(["unshare", *_NEW_USER, "--net", "sh", "-ec", _SWITCH])
        self.inside = ["nsenter", "--target", str(self._switch.pid), *_SAME_USER, "--net"]

    def add(self, name):
        self.machines.append(machine := Machine(self, name, len(self.machines) + 2))
        return machine

    def close(self):
        for machine in self.machines:
            machine.kill()
        self._switch.communicate()


class Machine:
    def __init__(self, network, name, number):
        self.name = name
        self._started = []
        address = f"{_SUBNET}.{number}"
        with network.hosts.open("a") as hosts:
            hosts.write(f"{address} {name}\n")
        unshare = ["unshare", *_OWN, "--fork", "--mount-proc", "--kill-child"]
        self._holder = _hold(
            [*network.inside, *unshare, "sh", "-ec", _MACHINE, sys.executable, name, network.hosts]
        )
        (self._first,) = psutil.Process(self._holder.pid).children()
        self.inside = ["nsenter", "--target", str(self._first.pid), *_SAME_USER, *_OWN]
        plug = 'ip link add name "$1" type veth peer name eth0 netns "$2"; ip link set "$1" master switch up'
        _shell(network.inside, plug, f"port{number}", self._first.pid)
        self.shell('ip address add "$1/24" dev eth0; ip link set eth0 up', address)
        self.shell('[ -z "$(ip route show default)" ] && [ "$(ip -o link show up | wc -l)" = 2 ]')

    def shell(self, script, *args):
        _shell(self.inside, script, *args)

    def command(self, argv):
        """For subprocess: it keeps the working directory, which nsenter would not."""
        return ["sh", "-c", f'exec {" ".join(self.inside)} env -C "$(pwd -P)" "$@"', "sh", *argv]

    def run(self, argv, env, cwd="/"):
        return subprocess.run(
            self.command(argv), env=env, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )

    def start(self, argv, env, log):
        with log.open("wb") as file:
            options = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
            self._started.append(subprocess.Popen(self.command(argv), env=env, cwd="/", **options))
        return self._started[-1]

    def processes(self):
        roots = [self._first, *(psutil.Process(each.pid) for each in self._started if each.poll() is None)]
        return [process for root in roots for process in root.children(recursive=True)]

    def traffic(self):
        """Bytes in and out so far."""
        lines = Path(f"/proc/{self._first.pid}/net/dev").read_text().splitlines()
        counts = next(line for line in lines if "eth0:" in line).partition(":")[2].split()
        return int(counts[0]) + int(counts[8])

    def kill(self):
        if self._holder.poll() is None:
            self._holder.communicate()  # its first process leaves, and the kernel sends the others SIGKILL
        for process in self._started:
            process.wait()
