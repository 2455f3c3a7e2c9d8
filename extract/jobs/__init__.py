"""Planning a stream's stale clips, and the jobs that extract and index them."""
