"""What to check, and whom to blame for a failure."""
