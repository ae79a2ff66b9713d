# The peers of the runtime's benchmarks, and a linker for the COFF objects.
debian libsodium-dev libssl-dev libmbedtls-dev zlib1g-dev gcc-mingw-w64-x86-64-win32
