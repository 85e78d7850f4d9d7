"""What a run does in answer to its own events: hooks, write-back and finishing reverts."""
