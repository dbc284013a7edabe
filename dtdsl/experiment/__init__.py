"""Experiment specs, and running them."""
