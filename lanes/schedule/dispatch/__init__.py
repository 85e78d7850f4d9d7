"""Who runs what: the ready tasks, the free workers, and the limits on both."""
