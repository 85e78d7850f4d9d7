"""All that a user's scripts and programs can rely on, as one fact a line."""

import re

from tests.project import Project
from tests.release import declared, observed, settings


def collect(root):
    return {
        *declared.commands(),
        *declared.event_types(),
        *declared.python_names(),
        *settings.settings(Project(root / "settings")),
        *observed.behaviour(Project(root / "behaviour")),
    }


def lost(then, now):
    """A field that was null has no type in its line, so it may have any now."""
    untyped = {re.sub(r" is (text|a boolean|a number)$", "", fact) for fact in now}
    return sorted(set(then) - now - untyped)
