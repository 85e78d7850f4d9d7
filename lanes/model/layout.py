"""Where a repository's state lives."""

from pathlib import Path

from msgspec import Struct


class Layout(Struct, frozen=True):
    checkout: Path  # the top of the worktree that the command was run in
    git_dir: Path  # the common one, which all worktrees share

    @property
    def state(self) -> Path:
        return self.git_dir / "lanes"

    @property
    def board(self) -> Path:
        return self.state / "board.sqlite3"

    @property
    def backups(self) -> Path:
        return self.state / "backups"

    @property
    def open_lock(self) -> Path:
        """Shared while the board is being opened, and held to create or replace it."""
        return self.state / "open.lock"

    @property
    def run_lock(self) -> Path:
        """Held by the one run that may drain this board."""
        return self.state / "run.lock"

    @property
    def worktrees_lock(self) -> Path:
        """Held to change git's list of worktrees, which git does not guard."""
        return self.state / "worktrees.lock"

    @property
    def workers(self) -> Path:
        """Each worker's lock and journal."""
        return self.state / "slots"

    def worker_lock(self, number: int) -> Path:
        return self.workers / f"{number}.lock"

    def terminal_lock(self, terminal: str) -> Path:
        """Held by the command that has lent this terminal to an agent."""
        return self.state / f"terminal{terminal.replace('/', '-')}.lock"

    @property
    def records(self) -> Path:
        return self.checkout / ".lanes"

    @property
    def latest_run(self) -> Path:
        return self.records / "latest"

    @property
    def session_history(self) -> Path:
        return self.records / "session_history.json"
