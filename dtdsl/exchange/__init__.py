"""Exports to other languages, and imports from other tools."""
