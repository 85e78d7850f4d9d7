"""GitHub, Gitea and Forgejo: pull requests, reviews, CI and issues, behind one protocol."""
