"""A team's repository: its remote, its pull requests and its issues."""
