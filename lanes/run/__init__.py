"""A run: its start-up, the driver that carries out the scheduler's commands, and its listeners."""
