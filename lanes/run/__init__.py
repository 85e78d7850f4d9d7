"""The driver: it feeds the scheduler and carries out its commands."""
