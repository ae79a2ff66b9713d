"""Judges a finished binary by its bytes: which assets it holds, and which secrets it shows."""
