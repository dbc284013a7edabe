"""Confusion matrices, metrics, curves, intervals, resampling and statistical tests."""
