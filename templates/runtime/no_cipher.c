/* With no key, a chunk has no tag and is read as it is. */

#define TAG_BYTES 0

struct cipher {
    char unused;
};

static int cipher_open(struct cipher *cipher, uint32_t index, const uint8_t *payload, size_t size)
{
    (void)cipher, (void)index, (void)payload, (void)size;
    return 1;
}

static void cipher_read(struct cipher *cipher, const uint8_t *in, uint8_t *out, size_t size)
{
    (void)cipher;
    if (size) copy_bytes(out, in, size);
}
