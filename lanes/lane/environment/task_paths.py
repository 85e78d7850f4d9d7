"""Points the paths in a task's text at the lane, where they lead into the checkout or into another lane."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from lanes.git.command import Git, GitError
from lanes.model.attempts import Exchange
from lanes.model.jobs import AttemptJob, LaneConfig
from lanes.model.layout import Layout
from lanes.model.tasks import Task

_HOME = r"~|\$HOME|\$\{HOME\}"
_START = re.compile(rf"(?:(?<=file://)|(?<![\w./~}})$-]))(?:{_HOME})?/(?=[^/\s])")
# A name ends at a slash, at a space or at punctuation, and so `/repo-other` and `/repo.git` are not `/repo`.
_END = re.compile(r"""(?=[/\s"'`,;:!?*#|&<>()\[\]{}=]|\.+(?![\w/.])|$)|(?=[^\x00-\x7f])(?!\w)""")
_ANY_LANE = re.compile(r"/(?:[^\s/]+/)*?lanes/[\w.-]+-[0-9a-f]{10}/lane-\d+(?![\w-])")
_OWN_FOLDER = re.compile(r"\.(git|lanes)(?![\w.-])")
_LONGEST_PATH = 500


def checkout_spellings(layout: Layout) -> tuple[str, ...]:
    """The names that the checkout has on this machine, for a node that cannot look. The first is real."""
    tops = [layout.checkout, *([layout.git_dir.parent] if layout.git_dir.name == ".git" else ())]
    shell = Path(os.getenv("PWD") or "/")
    tops += [each for each in (shell, *shell.parents) if os.path.realpath(each) == str(layout.checkout)]
    homes = [Path(home := os.path.expanduser("~")), Path(os.path.realpath(home))]
    short = [str("~" / top.relative_to(home)) for top in tops for home in homes if top.is_relative_to(home)]
    return tuple(dict.fromkeys(name for name in (*map(str, tops), *short) if name.isprintable()))


class TaskPaths:
    def __init__(self, config: LaneConfig, lane: Path) -> None:
        self._spellings = config.checkout_spellings
        self._target = f"refs/heads/{config.target}" if config.target else "HEAD"
        self._lane = lane
        self._sibling = re.compile(rf"{re.escape(str(lane.parent))}/(?:lane|checker)-\d+(?![\w-])")

    def job(self, job: AttemptJob) -> AttemptJob:
        """This is only for the prompt: the commit's message and its trailers keep the user's words."""
        progress = job.progress
        if (request := progress.manual_request) and request.message:
            progress = replace(progress, manual_request=replace(request, message=self.text(request.message)))
        exchanges = (
            Exchange(self.response(each.question), self.text(each.answer)) for each in progress.exchanges
        )
        handovers = (replace(each, response=self.response(each.response)) for each in progress.handovers)
        progress = replace(progress, exchanges=tuple(exchanges), handovers=tuple(handovers))
        blockers = tuple(
            replace(each, title=self.text(each.title), response=self.response(each.response or ""))
            for each in job.blockers
        )
        instructions = self.text(job.instructions)
        return replace(
            job,
            task=self.task(job.task),
            progress=progress,
            instructions=instructions,
            blockers=blockers,
            whole=job.whole and self.task(job.whole),
        )

    def task(self, task: Task) -> Task:
        return replace(
            task,
            title=self.text(task.title),
            body=self.text(task.body),
            note=task.note and self.text(task.note),
            checks=tuple(map(self.command, task.checks)),
        )

    def response(self, text: str) -> str:
        """Its agent may have worked on another node, whose lanes are in another folder."""
        return self.text(_ANY_LANE.sub(lambda _: str(self._lane), text))

    def text(self, text: str) -> str:
        for start, end, path in reversed(list(self._mentions(text))):
            text = text[:start] + path + text[end:]
        return text

    def command(self, line: str) -> str:
        for start, end, path in reversed(list(self._mentions(line))):
            quote, quoted = _open_quote(line[:start]), shlex.quote(path)
            line = line[:start] + (path if quoted == path else quote + quoted + quote) + line[end:]
        return line

    def _mentions(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Each stretch of the text that names the checkout or a lane, with what is to stand there."""
        done = 0
        for found in _START.finditer(text):
            if (start := found.start()) < done:
                continue
            if sibling := self._sibling.match(text, start):
                yield start, (done := sibling.end()), str(self._lane)
                continue
            line = text[start : start + _LONGEST_PATH].partition("\n")[0]
            if entry := self._entry(line):
                length, top, inside = entry
                done = start + length
                if not self._must_stay(top, inside, line[length:]):
                    yield start, done, str(self._lane / inside)

    def _entry(self, line: str) -> tuple[int, Path, Path] | None:
        """Where a path enters the checkout: its length so far, the checkout, and the place in there."""
        ends = [end.start() for end in _END.finditer(line) if end.start()]
        # One spelling may lie in another, as a linked worktree may in the main one.
        longest = max(map(len, self._spellings), default=0) + len("${HOME}")
        for end in (end for end in reversed(ends) if end <= longest):
            if (name := re.sub(f"^({_HOME})", "~", _unescaped(line[:end]))) in self._spellings:
                return end, Path(os.path.expanduser(name)), Path()
        for end in ends:
            path = os.path.expanduser(re.sub(f"^({_HOME})", "~", _unescaped(line[:end])))
            if not os.path.exists(path):
                if line[end : end + 1] == "/":
                    return None
                continue
            real = Path(os.path.realpath(path))
            for top in self._spellings:
                if real.is_relative_to(top):
                    return end, Path(top), real.relative_to(top)
        return None

    def _must_stay(self, top: Path, inside: Path, rest: str) -> bool:
        """Whether it leaves the checkout again, or names something that git will never bring to a lane."""
        if _OWN_FOLDER.match(os.path.normpath(f"{inside}{rest}")):
            return True
        ends = [end.start() for end in _END.finditer(rest) if rest[end.start() : end.start() + 1] != "/"]
        for end in reversed(ends if rest.startswith("/") else [0]):  # A name may have spaces in it.
            name = os.path.normpath(f"{inside}{_unescaped(rest[:end])}")
            if end == ends[0] and name.partition("/")[0] == "..":
                return True
            if os.path.lexists(top / name):
                return not (os.path.lexists(self._lane / name) or self._is_tracked(top, name))
        return False

    def _is_tracked(self, top: Path, name: str) -> bool:
        """The task may have deleted it, or the lane may be sparse."""
        with suppress(GitError):
            return name == "." or bool(Git(top).ask("ls-tree", self._target, "--", name))
        return False


def _unescaped(path: str) -> str:
    return path.replace("\\ ", " ")


def _open_quote(start: str) -> str:
    """The kind of quote that a shell is inside, at the end of this text."""
    closed = re.match(r"""(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|[^'"\\])*""", start, re.DOTALL)
    return start[closed.end() : closed.end() + 1].strip("\\") if closed else ""
