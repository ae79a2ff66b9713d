"""Packing: compression, then encryption. `templates/runtime/` is the C that undoes it."""
