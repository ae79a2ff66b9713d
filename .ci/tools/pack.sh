# The peers of the runtime's benchmarks, simulated boards to run it on, and a linker for COFF.
debian libsodium-dev libssl-dev libmbedtls-dev zlib1g-dev simavr qemu-system-arm \
    gcc-mingw-w64-x86-64-win32 binutils-mingw-w64-i686
