"""A supervised child process: deadline, logs, and the end of its whole tree."""
