"""Refuses a network disk for the board. SQLite's shared memory and the run's locks are not safe on one."""

import os
import re
import shlex
from pathlib import Path
from typing import NamedTuple

from lanes.model.errors import LanesError
from lanes.model.layout import Layout

_MOUNTS = Path("/proc/self/mounts")
_NETWORK_FILE_SYSTEMS = {
    *("nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "afs", "9p", "drvfs", "vboxsf", "vmhgfs-fuse"),
    *("ceph", "ceph-fuse", "glusterfs", "lustre", "gpfs", "beegfs", "davfs", "webdav"),
    *("sshfs", "rclone", "s3fs", "gcsfuse", "juicefs"),
}


class _Mount(NamedTuple):
    folder: str
    kind: str
    options: str


def require_local_disk(layout: Layout) -> None:
    state = os.path.realpath(layout.state)
    above = [mount for mount in _mounts() if f"{state}/".startswith(f"{mount.folder.rstrip('/')}/")]
    # Of two mounts in one place, the later hides the earlier.
    mount = max(reversed(above), key=lambda mount: len(mount.folder), default=None)
    if not mount or mount.kind.removeprefix("fuse.") not in _NETWORK_FILE_SYSTEMS:
        return
    if ",dcache=" in mount.options:
        return  # gVisor calls a container's own disk 9p, and only it has this option.
    state = shlex.quote(str(layout.state))
    raise LanesError(
        f"The board cannot be kept on {mount.folder}, which is a network file system ({mount.kind}): "
        "its locks are not safe there. Clone the repository to a local disk, or move only the board to one: "
        f"mkdir -p {state} && mv {state} NEW_FOLDER && ln -s NEW_FOLDER {state}"
    )


def _mounts() -> list[_Mount]:
    if not _MOUNTS.exists():
        import psutil  # It is slow to load, and every run asks.

        return [_Mount(disk.mountpoint, disk.fstype, disk.opts) for disk in psutil.disk_partitions(all=True)]
    rows = (line.split(" ")[1:4] for line in os.fsdecode(_MOUNTS.read_bytes()).split("\n") if line)
    return [
        _Mount(re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), folder), kind, options)
        for folder, kind, options in rows
    ]
