"""`lanes review` on a terminal: one item at a time, and one key for each."""

import sys
import textwrap
from collections.abc import Callable
from typing import NamedTuple

import click

from lanes.actions import fix_by_hand
from lanes.actions.accept import request_accept
from lanes.actions.answer import answer
from lanes.actions.cancel import cancel
from lanes.actions.edit import edit
from lanes.actions.retry import retry
from lanes.actions.review import batches, review, run_batch
from lanes.actions.status import is_running
from lanes.cli.keyboard import read_key, read_line
from lanes.cli.output import say
from lanes.git.command import Git
from lanes.model.errors import LanesError
from lanes.model.events import StopReason
from lanes.model.layout import Layout
from lanes.model.review import Need, ReviewItem
from lanes.model.tasks import Kind, Status
from lanes.model.text import listed, one_line
from lanes.report import diffs
from lanes.report.terminal.item import item_on_screen, whole_item
from lanes.report.terminal.screen import Screen
from lanes.report.terminal.view import open_view
from lanes.report.wording import counted

_DROPPED = "dropped in review"


class _Choice(NamedTuple):
    label: str
    act: Callable[[ReviewItem], bool]  # It returns whether the item is dealt with.


class WalkThrough:
    """Each choice is on the board at once. The runs come last, so that nobody waits for a check."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._screen = Screen(sys.stdout.fileno())
        self._accepted: list[str] = []
        self._for_agents: list[str] = []

    def go(self, items: list[ReviewItem]) -> int:
        for number, item in enumerate(items, 1):
            if not self._take(item.task_id, f"{number} of {len(items)}"):
                break
        return self._finish()

    def _take(self, task_id: str, place: str) -> bool:
        """False if the person quits. The item is read afresh, since a run or another person may change it."""
        while item := self._read(task_id):
            self._show(item, place)
            choices = self._choices(item)
            labels = {key: choice.label for key, choice in choices.items()} | {"s": "skip", "q": "quit"}
            key = read_key(self._menu(labels), labels, enter="s", end="q")
            if key not in choices:
                return key == "s"
            try:
                if self._read(task_id) != item:
                    say(f"{one_line(task_id)} has changed meanwhile, so that key did nothing.")
                elif choices[key].act(item):
                    break
            except (LanesError, OSError) as error:
                say(f"Error: {error}")
                read_key("[Enter] back to the item", ["s"], enter="s", end="s")
        return True

    def _read(self, task_id: str) -> ReviewItem | None:
        return next((each for each in review(self._layout) if each.task_id == task_id), None)

    def _menu(self, labels: dict[str, str]) -> str:
        """A line never ends inside a choice."""
        choices = (f"[{key}] {label}".replace(" ", "_") for key, label in labels.items())
        return textwrap.fill("  ".join(choices), self._screen.size()[0], break_on_hyphens=False).replace(
            "_", " "
        )

    def _show(self, item: ReviewItem, place: str) -> None:
        lines = item_on_screen(item, place, self._patch(item), self._screen.size())
        click.echo(self._screen.text(lines), nl=False, color=True)

    def _patch(self, item: ReviewItem) -> str:
        found = diffs.readable_patches(Git(self._layout.checkout), [item.commit] if item.commit else [])
        return "".join(patch for _, patch in found)

    def _choices(self, item: ReviewItem) -> dict[str, _Choice]:
        if item.need is Need.IN_REVIEW:
            return {"d": _Choice("drop", self._drop)}
        if item.need in (Need.FOLLOW_UP, Need.BLOCKING):
            queue = {"y": _Choice("queue it", self._queue)} if item.status is not Status.TODO else {}
            label = "drop, with those that wait" if item.waiting else "drop"
            return queue | {
                "d": _Choice(label, self._drop_with_waiting),
                "v": _Choice("view all", self._view),
            }
        choices = {}
        if item.need is Need.QUESTION:  # Here a "y" that is meant as an answer must not land a draft.
            choices["a"] = _Choice("answer", self._answer)
        elif item.waive:
            choices["y"] = _Choice(f"accept, waiving {listed(item.waive)}", self._accept)
        elif item.commit:
            choices["y"] = _Choice("accept", self._accept)
        elif item.need is Need.ALREADY_DONE:
            choices["y"] = _Choice("accept as done", self._accept)
        choices["r"] = _Choice("retry with a note", self._retry)
        if item.kind is Kind.CHANGE:
            choices["e"] = _Choice("fix by hand", self._fix_by_hand)
        return choices | {"d": _Choice("drop", self._drop), "v": _Choice("view all", self._view)}

    def _answer(self, item: ReviewItem) -> bool:
        if text := read_line("Your answer (none goes back):"):
            answer(self._layout, item.task_id, text)
            self._for_agents.append(item.task_id)
            say(f"Answered {one_line(item.task_id)}.")
        return bool(text)

    def _accept(self, item: ReviewItem) -> bool:
        request_accept(self._layout, item.task_id, {}, waive=item.waive)
        self._accepted.append(item.task_id)
        say(f"Accepted {one_line(item.task_id)}. It lands once the checks pass.")
        return True

    def _retry(self, item: ReviewItem) -> bool:
        note = read_line("A note for its agent (it may be empty; Ctrl-C goes back):")
        if note is not None:
            retry(self._layout, [item.task_id], parked=False, note=note or None)
            self._for_agents.append(item.task_id)
            say(f"Queued {one_line(item.task_id)}.")
        return note is not None

    def _fix_by_hand(self, item: ReviewItem) -> bool:
        worktree = fix_by_hand.open_worktree(self._layout, item.task_id)
        say(f"This shell is in {worktree.folder}, a worktree with the task's files.")
        for folder in worktree.older:
            say(f"An earlier fix was never saved. Its files are in {folder}")
        if worktree.conflicts:
            say(f"These conflict with newer work: {listed(worktree.conflicts, 20)}")
        if worktree.commands:
            say(f"Its set-up and checks: {' && '.join(worktree.commands)}")
        say("Change the files, and type `exit`. You need not commit. Files that git ignores are dropped.")
        fix_by_hand.open_shell(worktree)
        say(
            "Your change is saved."
            if fix_by_hand.save_changes(self._layout, worktree)
            else "No file was changed."
        )
        return False

    def _queue(self, item: ReviewItem) -> bool:
        edit(self._layout, item.task_id, {"status": Status.TODO})
        say(f"Queued {one_line(item.task_id)} for the next `lanes run`.")
        return True

    def _drop(self, item: ReviewItem) -> bool:
        cancel(self._layout, item.task_id, _DROPPED)
        waiting = f" These cannot start without it: {listed(item.waiting)}." if item.waiting else ""
        say(f"Dropped {one_line(item.task_id)}.{waiting}")
        return True

    def _drop_with_waiting(self, item: ReviewItem) -> bool:
        names = item.waiting if item.status is Status.CANCELLED else (item.task_id, *item.waiting)
        for task_id in names:
            cancel(self._layout, task_id, _DROPPED)
        say(f"Dropped {listed(names, 20)}.")
        return True

    def _view(self, item: ReviewItem) -> bool:
        click.echo_via_pager(self._screen.text(whole_item(item, self._patch(item))))
        return False

    def _finish(self) -> int:
        chosen, code = [*self._accepted, *self._for_agents], 0
        if chosen and is_running(self._layout):
            say("\nThe rest is up to the run that is going on. `lanes status` shows what it leaves queued.")
            return 0
        if self._for_agents:
            prompt = (
                f"\nStart an agent on {listed(self._for_agents)} now?\n[y] yes  [n] leave it to `lanes run`"
            )
            if read_key(prompt, ["y", "n"], enter="y", end="n") == "n":
                chosen = self._accepted
        for batch in batches(self._layout, chosen):
            with open_view(sys.stdout) as view:
                finished = run_batch(self._layout, batch, [view])
            code = max(code, finished.exit_code if finished else 0)
            if code == StopReason.INTERRUPTED.exit_code:
                return code
        left = review(self._layout)
        say(
            f"\n{counted(len(left), 'item')} left for `lanes review`."
            if left
            else "\nNothing needs a person."
        )
        return code
