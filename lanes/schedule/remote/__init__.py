"""When to fetch and push, and how what others have pushed reaches the target."""
