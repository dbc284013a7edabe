"""Learners: from a typed table to a model."""
