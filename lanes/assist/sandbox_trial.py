"""Proves the sandbox, by trying to write and to read outside it. It aims only at files that it makes."""

import os
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from lanes.assist.findings import Finding, refusal
from lanes.lane.environment.run_tokens import lane_variables
from lanes.lane.sandbox.places import home_of
from lanes.lane.sandbox.policy import build_sandbox, withheld_variables
from lanes.lane.sandbox.trial import why_no_sandbox
from lanes.model.errors import LanesError
from lanes.model.layout import Layout
from lanes.model.settings import SETTINGS_FILE, Settings
from lanes.model.text import listed
from lanes.process.child import Access, Child, Sandbox, TimedOut, capture, shell
from lanes.process.files import private_dir

_TIMEOUT = 60
_MARK = b"made by lanes doctor"


def try_the_sandbox(layout: Layout, settings: Settings) -> Iterator[Finding]:
    if not settings.sandbox:
        how = (
            "It cannot start here" if why_no_sandbox(Sandbox()) else f"Set sandbox = true in {SETTINGS_FILE}"
        )
        yield Finding("sandbox", "ok", f"It is off, so set-up, checks and hooks have all your rights. {how}")
        return
    try:
        yield _try_to_leave(layout, settings)
    except (LanesError, OSError, TimedOut) as error:
        yield refusal("sandbox", str(error) or "A trial command in the sandbox did not end")
    if withheld := sorted(withheld_variables(settings)):
        detail = f"Kept out, unless an agent logs in with it or `env` names it: {listed(withheld, 20)}"
        yield Finding("sandbox", "ok", detail)


def _try_to_leave(layout: Layout, settings: Settings) -> Finding:
    with ExitStack() as stack:
        lane = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="lanes-doctor-"))).resolve()
        places = {"your checkout": layout.checkout, "your home folder": home_of(os.environ)}
        outside = {name: file for name, folder in places.items() if (file := _marked_file(stack, folder))}
        hidden = _marked_file(stack, private_dir(layout.state))
        steps = [f"echo x >> {shlex.quote(str(file))}" for file in (*outside.values(), lane / "inside")]
        steps += [f"cat {shlex.quote(str(hidden))}"] if hidden else []
        sandbox = build_sandbox(settings, layout, lane / "caches")
        child = Child(
            argv=shell("; ".join(steps)),
            env=lane_variables(settings),
            directory=lane,
            timeout=_TIMEOUT,
            access=Access(writes=(lane,), sandbox=sandbox),
        )
        output = capture(child).stdout
        written = [name for name, file in outside.items() if file.read_bytes() != _MARK]
        works = (lane / "inside").exists()
    who = f"`{settings.sandbox_command[0]}`" if settings.sandbox_command else "bubblewrap"
    lead = "Fix sandbox_command: " if settings.sandbox_command else "Report this as a bug: "
    if written:
        detail = f"Under {who}, a command wrote to {' and '.join(written)}"
        return Finding("sandbox", "failed", detail, f"{lead}only $LANES_SANDBOX_WRITABLE may be written.")
    if not works:
        detail = f"Under {who}, a command cannot write to its own lane"
        return Finding("sandbox", "failed", detail, f"{lead}$LANES_SANDBOX_WRITABLE has to be writable.")
    if _MARK in output:
        detail = f"Under {who}, a command read a hidden file, so it could read your credentials"
        return Finding("sandbox", "warning", detail, f"{lead}$LANES_SANDBOX_HIDDEN has to be unreadable.")
    return Finding(
        "sandbox", "ok", f"{who} refused a write to {' and '.join(outside)}, and hid a private file"
    )


def _marked_file(stack: ExitStack, folder: Path) -> Path | None:
    """None if even the user cannot write there."""
    with suppress(OSError):
        descriptor, name = tempfile.mkstemp(prefix=".lanes-doctor-", dir=folder)
        os.close(descriptor)
        stack.callback((file := Path(name)).unlink, missing_ok=True)
        file.write_bytes(_MARK)
        return file
    return None
