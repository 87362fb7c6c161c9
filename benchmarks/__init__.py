"""Run each as `python -m benchmarks.NAME --help` from the root of the checkout."""
