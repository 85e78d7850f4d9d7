"""The sentences that the HTML and the Markdown report share."""

from lanes.model.tasks import Status
from lanes.model.workers import Role, role_of
from lanes.report.limits import share_sentences
from lanes.report.page.digest import Digest
from lanes.report.terminal.summary import notes
from lanes.report.wording import counted, duration


def why_that_long(digest: Digest) -> str:
    work = sum(digest.phase_seconds.values())
    if not work or not digest.lane_seconds or not digest.critical_path:
        return ""
    busy = min(1.0, work / digest.lane_seconds)
    sentences = [
        *share_sentences(digest.status.limits),
        f"The lanes were busy {busy:.0%} of the time. The critical path, "
        f"{counted(len(digest.critical_path), 'task')}, took {duration(digest.critical_seconds)} "
        f"of the run's {duration(digest.seconds)}.",
    ]
    if checks := [job.spans for job in digest.timeline if role_of(job.lane) is Role.CHECKER]:
        seconds = sum(spans[-1].end - spans[0].start for spans in checks)
        sentences.append(f"The checkers ran {counted(len(checks), 'job')}, for {duration(seconds)} in all.")
    return " ".join(sentences)


def cautions(digest: Digest) -> list[str]:
    found = [*notes(digest.status), *digest.warnings]
    if unchecked := sum(task.status is Status.DONE and task.checked is False for task in digest.tasks):
        found.append(f"{counted(unchecked, 'task')} landed with no check run.")
    return found
