"""How times, money and counts read, the same in every view."""

from datetime import datetime


def duration(seconds: float) -> str:
    if seconds < 9.95:
        return f"{max(seconds, 0):.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


def clock(when: datetime, today: datetime) -> str:
    when = when.astimezone()
    return f"{when:%H:%M:%S}" if when.date() == today.astimezone().date() else f"{when:%b %d %H:%M}"


def counted(number: int, noun: str) -> str:
    plural = f"{noun}es" if noun.endswith("s") else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"


def dollars(amount: float, estimated: float = 0.0) -> str:
    """`estimated` is the part of it that was worked out from tokens."""
    figure = f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"
    return f"{figure} (estimate)" if estimated else figure


def cost(total_cost_usd: float | None, estimated: float, unknown_passes: int) -> str:
    if total_cost_usd is None:
        return "cost unknown" if unknown_passes else "nothing spent"
    unknown = f" + {counted(unknown_passes, 'pass')} of unknown cost" if unknown_passes else ""
    return dollars(total_cost_usd, estimated) + unknown


def cost_cell(total_cost_usd: float | None, estimated: float, unknown_passes: int) -> str:
    """The short form, for a table."""
    if total_cost_usd is None:
        return "unknown" if unknown_passes else "-"
    return ("≥ " if unknown_passes else "") + dollars(total_cost_usd, estimated)
