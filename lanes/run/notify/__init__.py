"""Tells a person, in chat, on a phone or through a webhook, what a run needs and how it ended."""
