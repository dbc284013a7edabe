"""Reasoning about a model without data: check, diff, simplify and explain."""
