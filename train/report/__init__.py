"""The pages that people read: a dataset's report, and a paper's tables beside ours."""
