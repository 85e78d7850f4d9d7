"""Takes this machine's paths and secrets out of text that leaves for a forge."""

import os
import re
from collections.abc import Callable

from lanes.git.command import Git
from lanes.lane.environment.run_tokens import notify_addresses
from lanes.lane.environment.secrets import find_secrets, likely_secrets
from lanes.lane.environment.task_paths import checkout_spellings
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.process.log import Mask
from lanes.run.startup.repository import files_to_copy

Redact = Callable[[str], str]
_WORKTREE = r"(?:/[^\s/]+){0,30}?/lanes/[\w.-]+-[0-9a-f]{10}/(?:lane|checker)-\d+"


def redact(text: str, *folders: str) -> str:
    """Masks the variables' secrets, makes paths in a lane or in `folders` relative, and shortens home."""
    text = Mask(map(os.fsencode, likely_secrets(os.environ))).text(text)
    tops = "|".join((_WORKTREE, *map(re.escape, sorted(filter(None, folders), key=len, reverse=True))))
    text = re.sub(rf"(?<![\w.~-])(?:{tops})(?:(/)|(?![\w-]))", lambda found: "" if found[1] else ".", text)
    home = os.path.expanduser("~").rstrip("/")
    return re.sub(rf"(?<![\w.~-]){re.escape(home)}(?![\w-])", "~", text) if home else text


def redactor(layout: Layout, settings: Settings) -> Redact:
    """As `redact`, and also the checkout's path and the secrets of the settings and of the copied files."""
    git, tops = Git(layout.checkout), checkout_spellings(layout)
    copied = [layout.checkout / name for name in files_to_copy(layout, settings)]
    secrets = find_secrets(os.environ, copied, git, "HEAD")
    for env in (settings.env, *(spec.env for spec in settings.agents.values())):
        secrets |= find_secrets(env, (), git, "HEAD")
    mask = Mask((*secrets, *map(os.fsencode, notify_addresses(settings))))
    return lambda text: redact(mask.text(text), *tops)
