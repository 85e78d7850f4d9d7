"""What a run does in answer to its own events: hooks and write-back."""
