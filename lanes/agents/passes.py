"""Runs one bounded pass of any agent. Every worker imports this, so it loads adapters only on demand."""

from collections.abc import Callable

from msgspec.structs import replace

from lanes.agents import custom
from lanes.agents.outcome import split_outcome
from lanes.agents.request import ACP, CUSTOM, AgentPass
from lanes.model.agents import AgentReport, Ending
from lanes.model.text import one_line
from lanes.process.cancel import Cancel
from lanes.process.log import CappedLog

__all__ = ["AgentPass", "command_line", "run_pass"]


def run_pass(
    request: AgentPass,
    log: CappedLog,
    cancel: Cancel | None = None,
    on_action: Callable[[str], None] | None = None,
) -> AgentReport:
    """`on_action` gets a short line for each tool that the agent uses. It may raise CannotResume."""

    def show_action(text: str) -> None:
        if on_action:
            on_action(one_line(log.mask.text(text).replace(f"{request.directory}/", "")))

    if request.spec.protocol == ACP:
        from lanes.agents.acp import adapter

        report = adapter.run(request, log, cancel, show_action)
    elif request.spec.program == CUSTOM:
        report = custom.run(request, log, cancel)
    else:
        from lanes.agents import builtin

        report = builtin.run(request, log, cancel, show_action)
    # The response of a pass that was cut short is not its final one, so it states no outcome.
    has_ended = report.ending in (Ending.FINISHED, Ending.FAILED)
    return replace(
        report,
        response=log.mask.text(report.response),
        detail=log.mask.text(report.detail),
        outcome=(report.outcome or split_outcome(report.response)[1]) if has_ended else None,
    )


def command_line(request: AgentPass) -> list[str]:
    if request.spec.protocol == ACP:
        from lanes.agents.acp import launch

        return launch.command_line(request)
    if request.spec.program == CUSTOM:
        return custom.command_line(request)
    from lanes.agents import builtin

    return builtin.command_line(request)
