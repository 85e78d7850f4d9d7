"""The rows of "Needs you", which the HTML and the Markdown report share."""

from msgspec import Struct

from lanes.model.hints import id_argument
from lanes.model.review import Need
from lanes.report.failures import led_by_tests
from lanes.report.page.digest import Digest
from lanes.report.page.local_paths import LocalPaths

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
_LEADS = {Need.QUESTION: "The agent asks:", Need.ALREADY_DONE: "The agent says that it is done already:"}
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
    rows = []
    for item in digest.review:
        task, name = tasks.get(item.task_id), id_argument(item.task_id)
        # A later run may have parked it again, for another reason.
        failure = task.attempts[-1].failure if task and task.attempts and task.reason == item.reason else None
        reasons = led_by_tests(item.reason, failure.tests[:_TESTS_SHOWN] if failure else ())
        said = item.said.strip()
        if said and item.need in _LEADS:  # Its reason holds the same words, on one line and cut short.
            reasons = [_LEADS[item.need]]
        elif " ".join(said.split()).rstrip(".") in item.reason:
            said = ""
        looks = [f"lanes logs {name}"] * bool(item.gate or failure) + [f"lanes diff {name}"] * bool(
            item.commit
        )
        rows.append(
            NeedRow(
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
        )
    for task_id, why in digest.still_waiting.items():
        title, command = tasks[task_id].title, f"lanes task show {id_argument(task_id)}"
        rows.append(
            NeedRow(
                task_id=task_id, title=title, kind="waiting", reasons=[paths.reason(why)], command=command
            )
        )
    return rows
