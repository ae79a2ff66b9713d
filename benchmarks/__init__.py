"""Whole-process timings beside the peers. Run them with `./dev python -m benchmarks`."""
