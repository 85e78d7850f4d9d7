"""How long a run waits for trouble that may pass, such as an outage or an obstacle to landing."""

from lanes.model.settings import Settings

_SHARE = 0.1  # of the time that the run has lasted
_LEAST = 15.0
_WHEN_STOPPED = 5.0


def patience(settings: Settings, lasted: float, *, is_stopped: bool = False) -> float:
    seconds = _WHEN_STOPPED if is_stopped else max(_LEAST, lasted * _SHARE)
    return min(seconds, settings.check_timeout)
