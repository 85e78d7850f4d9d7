"""The store of tasks, its history, and the file formats it reads."""
