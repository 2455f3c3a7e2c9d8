"""Measurements that the docs report. Run each as `python -m benchmarks.NAME`."""
