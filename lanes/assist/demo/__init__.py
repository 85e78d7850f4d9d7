"""Rehearsals with scripted agents, in a throwaway repository."""
