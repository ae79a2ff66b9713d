"""OpenCL kernels: includes, minifying and ciphers."""
