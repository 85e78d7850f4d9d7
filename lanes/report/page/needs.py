"""The rows of "Needs you", which the HTML and the Markdown report share."""

from msgspec import Struct

from lanes.model.hints import id_argument
from lanes.model.review import Need, ReviewItem
from lanes.report.failures import led_by_tests, outcome_lead_in
from lanes.report.page.digest import Digest
from lanes.report.page.local_paths import LocalPaths
from lanes.report.page.task_digest import TaskDigest

_KINDS = {
    Need.QUESTION: "question",
    Need.ALREADY_DONE: "already done?",
    Need.REFUSED: "refused",
    Need.PARKED: "parked",
    Need.HELD: "held",
    Need.BLOCKING: "blocking",
    Need.FOLLOW_UP: "follow-up",
    Need.IN_REVIEW: "in review",
}
_TESTS_SHOWN = 3


class NeedRow(Struct, frozen=True, kw_only=True):
    task_id: str
    title: str
    kind: str
    is_failure: bool = False
    reasons: list[str]
    said: str = ""
    command: str
    looks: tuple[str, ...] = ()  # commands that show more
    waiting: tuple[str, ...] = ()


def need_rows(digest: Digest, paths: LocalPaths) -> list[NeedRow]:
    tasks = {task.id: task for task in digest.tasks}
    rows = [_review_row(item, tasks.get(item.task_id), paths) for item in digest.review]
    return rows + [_waiting_row(tasks[name], why, paths) for name, why in digest.still_waiting.items()]


def _review_row(item: ReviewItem, task: TaskDigest | None, paths: LocalPaths) -> NeedRow:
    # A later run may have parked it again, for another reason.
    failure = task.attempts[-1].failure if task and task.attempts and task.reason == item.reason else None
    reasons = led_by_tests(item.reason, failure.tests[:_TESTS_SHOWN] if failure else ())
    # The reason may quote the agent, and the row should have those words only once.
    said = item.said.strip()
    if said and item.need in (Need.QUESTION, Need.ALREADY_DONE):
        reasons = [outcome_lead_in(item.reason)]
    elif " ".join(said.split()).rstrip(".") in item.reason:
        said = ""
    looks = []
    if item.gate or failure:
        looks.append(f"lanes logs {id_argument(item.task_id)}")
    if item.commit:
        looks.append(f"lanes diff {id_argument(item.task_id)}")
    return NeedRow(
        task_id=item.task_id,
        title=item.title,
        kind=_KINDS[item.need],
        is_failure=item.need in (Need.PARKED, Need.REFUSED),
        reasons=list(map(paths.reason, reasons)),
        said=paths.text(said),
        command=item.command,
        looks=tuple(looks),
        waiting=item.waiting,
    )


def _waiting_row(task: TaskDigest, why: str, paths: LocalPaths) -> NeedRow:
    command = f"lanes task show {id_argument(task.id)}"
    return NeedRow(
        task_id=task.id, title=task.title, kind="waiting", reasons=[paths.reason(why)], command=command
    )
