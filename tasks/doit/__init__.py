"""The whole adapter to doit. No other folder imports doit."""
