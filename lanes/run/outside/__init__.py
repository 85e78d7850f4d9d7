"""Notices what changes the user's checkout, or the target, from outside the run."""
