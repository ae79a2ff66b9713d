# Compilers, caches and emulators for the generated C, and the peers of the benchmarks.
debian g++ clang clang-19 lld-19 llvm-19 libclang-rt-19-dev ccache git \
    qemu-user gcc-arm-none-eabi libnewlib-arm-none-eabi gcc-avr avr-libc \
    gcc-aarch64-linux-gnu libc6-dev-arm64-cross gcc-powerpc-linux-gnu libc6-dev-powerpc-cross \
    pocl-opencl-icd ocl-icd-opencl-dev hxtools xxd

if [ ! -x "$tools/bin/gcc-latest" ]; then
    micromamba create -y -q -p "$tools/gcc" -c conda-forge sccache 'gcc_impl_linux-64>=15'
    expose sccache "$tools/gcc/bin/sccache"
    expose gcc-latest "$tools/gcc/bin/x86_64-conda-linux-gnu-gcc"
fi
