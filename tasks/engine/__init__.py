"""Decides what is stale, and publishes what a target yields."""
