"""Values, states and events."""
