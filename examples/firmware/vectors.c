/* What a Cortex-M reads from address 0 at reset: the top of its stack, and where to start. */
#include <stdint.h>

void _start(void); /* newlib's, which calls main */

__attribute__((section(".vectors"), used)) static const struct {
    uintptr_t stack;
    void (*reset)(void);
} vectors = {0x20010000, _start};
