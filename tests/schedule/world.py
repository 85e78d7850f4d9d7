"""Random boards and settings, and the part of a board that `lanes.board.edits` needs."""

from contextlib import nullcontext

from lanes.model.attempts import Check, Progress
from lanes.model.settings import Settings
from lanes.model.tasks import Kind, Task

SUITE, PER_TASK = Check(command="suite"), Check(command="lint $LANES_TASK_ID")


def random_settings(dice):
    return Settings(
        check=dice.choice(((), (SUITE,), (SUITE,), (SUITE,), (SUITE,), (SUITE, PER_TASK))),
        check_jobs=dice.choice((None, 1, 2, 40)),
        check_alone=dice.random() < 0.15,
        check_retries=dice.choice((0, 1, 1)),
        known_failures=dice.random() < 0.1,
        check_every_commit=dice.random() < 0.2,
        held_out_check="hidden" if dice.random() < 0.2 else None,
        judge=dice.choice((None, None, None, "j", "j:1", "j:1,k:2", "a:1,j")),
        land="branch" if dice.random() < 0.15 else "target",
        allow_red=dice.random() < 0.3,
        max_batch=dice.choice((1, 3, 256)),
        queue_depth=dice.choice((1, 4, None)),
        repairs=dice.randint(0, 2),
        resamples=dice.randint(0, 1),
        stale_threshold=dice.choice((0, 1, 3)),
        max_iterations=dice.choice((None, None, 7)),
        max_cost=dice.choice((None, None, None, 9)),
        calls_per_hour=dice.choice((None, None, None, 20)),
    )


def random_board(dice, agents):
    tasks = []
    for number in range(dice.randint(1, 30)):
        kind = dice.choices(list(Kind), (12, 1, 1))[0]
        blockers = {f"t{dice.randrange(number)}" for _ in range(dice.choice((0, 0, 1, 2))) if number}
        tasks.append(
            Task(
                id=f"t{number}",
                title="task",
                kind=kind,
                blocked_by=tuple(sorted(blockers)),
                priority=dice.randint(0, 4),
                locks=(dice.choice("xy"),) if dice.random() < 0.15 else (),
                checks=(f"own {number}",) if dice.random() < 0.2 else (),
                scope=(f"{dice.choice('abc')}/**", "hot") if dice.random() < 0.2 else (),
                agent=dice.choice(agents) if dice.random() < 0.1 else None,
            )
        )
    dice.shuffle(tasks)
    return MemoryBoard({task.id: (task, Progress()) for task in tasks})


class MemoryBoard(dict):
    """By task ID, the task and its progress."""

    landing = None
    transaction = staticmethod(nullcontext)

    def task(self, task_id):
        return self[task_id][0]

    def progress(self, task_id):
        return self[task_id][1]

    def put(self, task):
        self[task.id] = task, self.progress(task.id)

    def set_progress(self, task_id, progress):
        self[task_id] = self.task(task_id), progress
