"""What makes a worktree a working project: variables, copied files and set-up."""
