"""Makes the executor that the settings ask for: local processes, or a Ray cluster."""

from lanes.executors.local.executor import LocalExecutor
from lanes.executors.protocol import Executor
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.run.driver.inbox import Inbox
from lanes.settings.resolve import escalation_of, parse_mix


def make_executor(layout: Layout, settings: Settings, lanes: int, inbox: Inbox) -> Executor:
    if not settings.ray:
        return LocalExecutor(layout, settings, inbox.put)
    from lanes.executors.ray.executor import RayExecutor

    mix = tuple(parse_mix(settings.service) | escalation_of(settings))
    judges = tuple(parse_mix(settings.judge)) if settings.judge else ()
    return RayExecutor(layout, settings, inbox.put, inbox.cancel, lane_count=lanes, mix=mix, judges=judges)
