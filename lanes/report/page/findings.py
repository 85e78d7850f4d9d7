"""The sentences that the HTML and the Markdown report share."""

from lanes.model.tasks import Status
from lanes.report.page.digest import Digest
from lanes.report.terminal.summary import remarks
from lanes.report.wording import counted, duration


def why_that_long(digest: Digest) -> str:
    work = sum(digest.phase_seconds.values())
    if not work or not digest.lane_seconds or not digest.critical_path:
        return ""
    busy = min(1.0, work / digest.lane_seconds)
    chain = digest.critical_seconds / digest.seconds
    facts = (
        f"The lanes were busy {busy:.0%} of the time. The critical path, "
        f"{counted(len(digest.critical_path), 'task')}, took {duration(digest.critical_seconds)} "
        f"of the run's {duration(digest.seconds)}."
    )
    if chain >= 0.8:
        return f"{facts} More lanes would not have helped much; shorter chains would."
    if busy >= 0.8:
        return f"{facts} More lanes could have shortened the run."
    return facts


def cautions(digest: Digest) -> list[str]:
    found = [*remarks(digest.status), *digest.warnings]
    if unchecked := sum(task.status is Status.DONE and task.checked is False for task in digest.tasks):
        found.append(f"{counted(unchecked, 'task')} landed with no check run.")
    return found
