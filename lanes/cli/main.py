"""Where the `lanes` command starts. It loads nothing until Ctrl-C can no longer give a traceback."""

import sys

TYPE_CHECKING = False


def main() -> None:
    # This covers the one import below.
    sys.excepthook = lambda kind, *rest: (
        None if kind is KeyboardInterrupt else sys.__excepthook__(kind, *rest)
    )
    from lanes.cli import ctrl_c

    ctrl_c.exit_at_once()
    from lanes.cli.commands import run_command_line

    try:
        code = run_command_line()
    finally:
        ctrl_c.exit_at_once()
    sys.exit(code)


if TYPE_CHECKING:
    from lanes.cli.commands import cli as cli
else:

    def __getattr__(name):
        if name != "cli":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from lanes.cli.commands import cli

        return cli
