"""Rebuilds on every save."""
