"""Words the messages. Other people's text is masked, cut short, and kept from acting as markup."""

import re
from collections.abc import Callable, Sequence
from typing import Literal

from lanes.model.layout import Layout
from lanes.model.review import Need, ReviewItem
from lanes.model.text import one_line, printable
from lanes.report.records.status import RunStatus
from lanes.report.terminal.summary import facts, headline
from lanes.report.wording import counted
from lanes.run.notify.wire import Message

_REVIEW = "lanes review"
_LONGEST_LIST = 1200  # With the rest, a message then fits the 2,000 characters of Discord.
_MOST_LISTED = 5
_LONGEST_COMMAND = 200
# Mentions, tags such as Slack's <!channel>, entities that could spell either, and links that hide their aim.
_MARKUP = re.compile(r"@(?=\S)|<(?=[\w/!?@#])|&(?=#|\w+;)|\](?=[(:\[])")


class Messages:
    def __init__(self, layout: Layout, redact: Callable[[str], str]) -> None:
        self._redact = redact
        self._project = _inert(one_line(layout.checkout.name, 60))

    def parked(self, items: Sequence[ReviewItem]) -> Message:
        """One message, however many there are."""
        first = items[0]
        event: Literal["question", "parked"] = "question" if first.need is Need.QUESTION else "parked"
        if len(items) == 1:
            state = {Need.QUESTION: "has a question", Need.HELD: "is held"}.get(first.need, "is parked")
            title, body = f"{self._line(first.task_id, 60)} {state}", self._item(first, 700)
        else:
            title, body = _need_you(items), f"{self._listing(items, 300)}\n\nNext: {_REVIEW}"
        return Message(
            event=event, level="warning", project=self._project, title=self._title(title), body=body
        )

    def finished(self, status: RunStatus, items: Sequence[ReviewItem]) -> Message:
        parts = [self._quote(status.detail, 400), facts(status)]
        if items:
            parts += [f"{_need_you(items)}:", self._listing(items, 150)]
        parts.append(f"Next: {_REVIEW if items else 'lanes report'}")
        needs_work = status.exit_code or any(item.need is not Need.IN_REVIEW for item in items)
        return Message(
            event="run_finished",
            level="failure" if status.exit_code == 1 else "warning" if needs_work else "success",
            project=self._project,
            title=self._title(headline(status)),
            body="\n\n".join(filter(None, parts)),
        )

    def cut_short(self, title: str, detail: str) -> Message:
        """For a run that has no totals to give."""
        body = self._quote(detail, 900) or "No agent was started."
        return Message(
            event="run_finished", level="failure", project=self._project, title=self._title(title), body=body
        )

    def died(self) -> Message:
        return Message(
            event="run_died",
            level="failure",
            project=self._project,
            title=self._title("The run died"),
            body="Its process was killed. `lanes status` shows the command that carries it on.",
        )

    def _title(self, text: str) -> str:
        return f"{self._project}: {text}"

    def _listing(self, items: Sequence[ReviewItem], limit: int) -> str:
        parts: list[str] = []
        for item in items[:_MOST_LISTED]:
            part = self._item(item, limit)
            if parts and sum(map(len, parts)) + len(part) > _LONGEST_LIST:
                break
            parts.append(part)
        if more := len(items) - len(parts):
            parts.append(f"… and {more:,} more")
        return "\n\n".join(parts)

    def _item(self, item: ReviewItem, limit: int) -> str:
        name = self._line(item.task_id, 60)
        if item.title != item.task_id:
            name += f": {self._line(item.title, 80)}"
        why = item.said if item.need is Need.QUESTION and item.said else item.reason
        # A command that had to be changed would no longer work when pasted.
        is_intact = self._line(item.command, _LONGEST_COMMAND) == item.command
        return f"Task {name}\n{self._quote(why, limit)}\n\n{item.command if is_intact else _REVIEW}"

    def _line(self, text: str, limit: int) -> str:
        return _inert(one_line(self._redact(text), 2 * limit), limit)

    def _quote(self, text: str, limit: int) -> str:
        """Each line is marked, so that none can pass for a command that lanes suggests."""
        lines = filter(str.strip, printable(self._redact(text)).split("\n"))
        return _inert("\n".join(f"> {line.rstrip()}" for line in lines), limit)


def _need_you(items: Sequence[ReviewItem]) -> str:
    return f"{counted(len(items), 'task')} {'needs' if len(items) == 1 else 'need'} you"


def _inert(text: str, limit: int = 100) -> str:
    """Cuts the text short, and breaks up its markup with zero-width spaces, since Apprise may not."""
    text = _MARKUP.sub("\\g<0>\N{ZERO WIDTH SPACE}", text.encode(errors="replace").decode())
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"
