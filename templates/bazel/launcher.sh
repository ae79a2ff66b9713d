#!/bin/sh
# Runs the bakein that made this repository or, on a remote worker, the one on PATH. No path is
# written here, so that machines with the same release share their cached results.
PATH=$(dirname "$(readlink -f "$0")")/bin:$PATH exec bakein "$@"
