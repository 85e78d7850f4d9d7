"""One job in one worktree."""
