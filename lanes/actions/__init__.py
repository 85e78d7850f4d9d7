"""What a person can do to a board or a run. The command line and the Python interface both call these."""
