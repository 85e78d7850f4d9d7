"""One job in one worktree: an attempt, or the checks of one commit."""
