"""Finds out whether the sandbox starts on this machine, and says how to fix it if not."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from lanes.lane.sandbox.allowed import require_sensible
from lanes.lane.sandbox.policy import wrapper_of
from lanes.model.errors import LanesError
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.model.text import one_line
from lanes.process import bubblewrap
from lanes.process.child import Access, Child, Sandbox, SandboxError, TimedOut, capture, shell

_TIMEOUT = 60
_WORD = "started"
_OR_ELSE = "Or name a wrapper of your own in sandbox_command, or set sandbox = false."


def require_sandbox_settings(settings: Settings, layout: Layout) -> None:
    if settings.sandbox:
        require_sensible(settings, layout)
    elif not settings.check_network:
        raise LanesError(
            "check_network = false needs the sandbox, which is off. "
            "Set sandbox = true, or check_network = true."
        )


def trial_sandbox(settings: Settings, layout: Layout) -> Sandbox | None:
    """A bare sandbox, which creates no folder, and is enough to see whether a program starts in one."""
    return Sandbox(wrapper=wrapper_of(settings, layout)) if settings.sandbox else None


def require_sandbox(settings: Settings, layout: Layout) -> None:
    sandbox = trial_sandbox(settings, layout)
    if sandbox and (why := why_no_sandbox(replace(sandbox, network=settings.check_network))):
        raise LanesError(why if settings.sandbox_command else f"{why} {_OR_ELSE}")


def why_no_sandbox(sandbox: Sandbox) -> str | None:
    """The cause, and after a full stop the fix."""
    if not sandbox.wrapper and sys.platform != "linux":
        return (
            f"The sandbox needs bubblewrap, which runs only on Linux and WSL 2, and this is {sys.platform}. "
            "Run lanes in a Linux machine or container."
        )
    if not sandbox.wrapper and not bubblewrap.program():
        return (
            "The sandbox needs bubblewrap, and bwrap is not on PATH. "
            "Install it: apt install bubblewrap, dnf install bubblewrap or pacman -S bubblewrap."
        )
    child = Child(
        argv=shell(f"echo {_WORD}"),
        env={name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ},
        directory=Path("/"),
        timeout=_TIMEOUT,
        access=Access(writes=(), sandbox=sandbox),
    )
    try:
        done = capture(child)
    except SandboxError as error:
        cause = str(error)
        return cause if sandbox.wrapper else f"{cause.replace('. ', ', ').rstrip('.')}. {_fix(cause)}"
    except (OSError, TimedOut) as error:
        cause = str(error) or f"it was still running after {_TIMEOUT} s"
    else:
        if done.returncode == 0 and _WORD.encode() in done.stdout:
            return None
        cause = one_line(done.stderr.decode(errors="replace"), 300) or f"it exited {done.returncode}"
    if sandbox.wrapper:
        return f"The sandbox_command did not run a trial command: {cause}. It must run its arguments."
    return f"The sandbox cannot start: {cause}. {_fix(cause)}"


def _fix(cause: str) -> str:
    if "Unknown option" in cause:
        return "Upgrade bubblewrap to 0.4 or newer."
    if _kernel_setting("kernel/apparmor_restrict_unprivileged_userns") == "1":
        return (
            "AppArmor keeps it from user namespaces, as on Ubuntu 24.04. As root, write `profile bwrap "
            f"{bubblewrap.program()} flags=(unconfined) {{ userns, }}` to /etc/apparmor.d/bwrap, "
            "under a line `abi <abi/4.0>,`, and run: apparmor_parser -r /etc/apparmor.d/bwrap."
        )
    for name, wanted in (("kernel/unprivileged_userns_clone", 1), ("user/max_user_namespaces", 15000)):
        if _kernel_setting(name) == "0":
            return f"User namespaces are off. As root, run: sysctl -w {name.replace('/', '.')}={wanted}."
    return (
        "It needs user namespaces, which WSL 1 and most containers deny. Give a container "
        "--security-opt with each of seccomp=unconfined, apparmor=unconfined and systempaths=unconfined."
    )


def _kernel_setting(name: str) -> str | None:
    with suppress(OSError):
        return Path("/proc/sys", name).read_text().strip()
    return None
