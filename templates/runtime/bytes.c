#if defined(__GNUC__) || defined(__clang__)
#define GNU_C 1
#define copy_bytes __builtin_memcpy /* which needs no header, and stays inline when freestanding */
#define NOINLINE __attribute__((noinline))
#else
#include <string.h>
#define GNU_C 0
#define copy_bytes memcpy
#define NOINLINE
#endif

#if defined(_WIN32) || (defined(__BYTE_ORDER__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
#define LOW_BYTE_FIRST 1
#else
#define LOW_BYTE_FIRST 0
#endif

/* Stored numbers are little-endian, and have no alignment. */
static inline uint32_t load32(const uint8_t *bytes)
{
#if LOW_BYTE_FIRST
    uint32_t number;
    copy_bytes(&number, bytes, 4);
    return number;
#else
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
#endif
}

static inline uint64_t load64(const uint8_t *bytes)
{
#if LOW_BYTE_FIRST
    uint64_t number;
    copy_bytes(&number, bytes, 8);
    return number;
#else
    return load32(bytes) | (uint64_t)load32(bytes + 4) << 32;
#endif
}

/* A memset that no optimiser drops, so that it can also wipe secrets. */
static NOINLINE void fill_bytes(void *memory, uint8_t value, size_t size)
{
#if GNU_C
    __builtin_memset(memory, value, size);
    __asm__ volatile("" : : "r"(memory) : "memory");
#else
    while (size) ((volatile uint8_t *)memory)[--size] = value;
#endif
}

#define wipe(memory, size) fill_bytes(memory, 0, size)
