debian cmake make ninja-build
