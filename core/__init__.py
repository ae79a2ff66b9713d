"""The library: readers, values and emitters. It knows nothing of doit, watchdog or terminals."""

__version__ = "0.1.0"
