"""A worker's git worktree, which stays warm between jobs."""
