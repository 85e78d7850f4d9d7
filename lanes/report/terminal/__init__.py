"""A run as text: live, as plain lines, and in summary."""
