"""Child processes: the one way to start them, their deadlines and logs, and the end of their trees."""
