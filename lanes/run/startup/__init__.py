"""What a run, a dry run and `lanes doctor` find out before anything is paid for."""
