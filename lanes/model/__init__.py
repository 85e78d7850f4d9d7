"""The values that all packages share: tasks, attempts, jobs, events and settings."""
