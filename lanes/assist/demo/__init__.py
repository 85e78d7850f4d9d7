"""Demonstrations with scripted agents, in a throwaway repository."""
