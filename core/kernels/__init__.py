"""The source text of kernels: languages, includes, minifying, variants and checks."""
