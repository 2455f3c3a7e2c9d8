"""Planning a result's stale runs, and the jobs that fit, score and search."""
