"""Every decision of a run, with no I/O and no clock: inputs in, commands out."""
