"""What helps a person to prepare for a run, or to work outside one."""
