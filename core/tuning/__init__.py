"""Tuning tables, and the files that tuners write."""
