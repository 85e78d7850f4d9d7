"""Has git record a lane's name with whatever that lane does in the user's own repository.

git writes the committer into the reflog for every move of a ref, by any command. The name is set by a
conditional include, so it holds in no other repository, such as one that a project's tests make.
GIT_REFLOG_ACTION would not do: `update-ref` ignores it, and it breaks `git checkout -` everywhere.
"""

import re
from collections.abc import Mapping
from contextlib import suppress

from lanes.lane.worktree.private.config import gitdir_pattern
from lanes.model.layout import Layout
from lanes.model.workers import Role, Worker
from lanes.process.files import private_dir, write_whole

# GIT_CONFIG_COUNT would not do: an agent that drops variables with KEY in their name would leave git broken.
_SETTINGS = "GIT_CONFIG_PARAMETERS"
_NAME = re.compile(r"(?:^lanes |<)(lane|checker)-([1-9]\d{0,3})(?: <|@lanes\.invalid>)")


def with_lane_committer(env: Mapping[str, str], layout: Layout, worker: Worker) -> dict[str, str]:
    file = layout.workers / f"{worker.number}.gitconfig"
    content = (
        f"[committer]\nname = lanes {worker.name}\nemail = {worker.name}@lanes.invalid\n"
        "[core]\nlogAllRefUpdates = true\n"
    )
    with suppress(OSError):  # git passes over an include that is missing, and a full disk has its own error.
        private_dir(file.parent)
        write_whole(file, content.encode())
    marked, settings = dict(env), []
    if "GIT_COMMITTER_NAME" in env and "GIT_COMMITTER_EMAIL" in env:  # Together they would hide the lane.
        settings.append(("committer.name", marked.pop("GIT_COMMITTER_NAME")))
    git_dir = gitdir_pattern(layout.git_dir)
    settings += [(f"includeIf.gitdir:{each}.path", str(file)) for each in (git_dir, f"{git_dir}/worktrees/")]
    words = (f"{_quoted(key)}={_quoted(value)}" for key, value in settings)
    return marked | {_SETTINGS: " ".join(filter(None, (env.get(_SETTINGS), *words)))}


def worker_named(committer: str) -> Worker | None:
    """`committer` is "Name <address>". A variable of the user's may have replaced one of the two."""
    found = _NAME.search(committer)
    return Worker(Role(found[1]), int(found[2])) if found else None


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "'\\''") + "'"
