"""The loop that feeds the scheduler and carries out its commands."""
