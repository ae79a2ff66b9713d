# The emulator and the compiler of docs/firmware.md.
debian qemu-system-arm gcc-arm-none-eabi libnewlib-arm-none-eabi
