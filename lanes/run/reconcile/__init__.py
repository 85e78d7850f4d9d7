"""Brings the board into agreement with the target, whichever of them is behind."""
