/* ChaCha20-Poly1305 (RFC 8439), for the chunks of one message. */

#define NONCE_BYTES 12
#define TAG_BYTES 16

struct cipher {
    uint32_t state[16];
    uint32_t first_nonce_word; /* each chunk's is this XOR its index */
    unsigned lanes;
    uint8_t sizes[16]; /* the associated data is these bytes, and then the caller's */
    const uint8_t *associated;
    size_t associated_size;
};

static void store64(uint8_t *bytes, uint64_t number)
{
    number = load64((const uint8_t *)&number); /* low byte first */
    copy_bytes(bytes, &number, 8);
}

/* The key is volatile, or an optimiser that sees a constant one could decrypt at compile time. */
static void cipher_start(struct cipher *cipher, const volatile uint8_t *key, const uint8_t *nonce,
                         size_t size)
{
    uint8_t *state = (uint8_t *)cipher->state;
    size_t i;
    copy_bytes(state, "expand 32-byte k", 16);
    for (i = 0; i < 32; i++) state[4 * KEY_WORD + i] = key[i];
    store64(state + 4 * COUNTER_WORD, 0);
    copy_bytes(state + 4 * NONCE_WORD, nonce, NONCE_BYTES);
    for (i = 0; i < 16; i++) cipher->state[i] = load32(state + 4 * i);
    cipher->first_nonce_word = cipher->state[NONCE_WORD];
#if MAX_LANES >= 8
    cipher->lanes = size >= BAKEIN_MIN_WIDE_BYTES ? supported_lanes() : 4;
#else
    cipher->lanes = MAX_LANES, (void)size;
#endif
}

/* Decrypts the next bytes of the open chunk. Only the last read may end inside a batch. */
static void cipher_read(struct cipher *cipher, const uint8_t *in, uint8_t *out, size_t size)
{
#if MAX_LANES >= 16
    if (cipher->lanes >= 16) chacha16(cipher->state, in, out, size);
    else
#endif
#if MAX_LANES >= 8
    if (cipher->lanes >= 8) chacha8(cipher->state, in, out, size);
    else
#endif
#if MAX_LANES >= 4
    chacha4(cipher->state, in, out, size);
#else
    chacha1(cipher->state, in, out, size);
#endif
}

static void absorb_payload(struct poly *poly, unsigned lanes, const uint8_t *payload, size_t size)
{
    size_t done = 0;
#if MAX_LANES >= 16
    if (lanes >= 16) done = poly_absorb16(poly, payload, size);
    else
#endif
#if MAX_LANES >= 8
    if (lanes >= 8) done = poly_absorb8(poly, payload, size);
#endif
    (void)lanes;
    poly_absorb(poly, payload + done, size - done);
}

/* Returns whether the tag that follows the payload is right, and makes the chunk ready to read. */
static int cipher_open(struct cipher *cipher, uint32_t index, const uint8_t *payload, size_t size)
{
    struct {
        struct poly poly;
        uint8_t key[32];
    } secret;
    uint8_t lengths[16];
    int authentic;
    cipher->state[NONCE_WORD] = cipher->first_nonce_word ^ index;
    cipher->state[COUNTER_WORD] = 0;
    fill_bytes(secret.key, 0, sizeof secret.key);
    cipher_read(cipher, secret.key, secret.key, sizeof secret.key);
    cipher->state[COUNTER_WORD] = 1;

    store64(lengths, (uint64_t)sizeof cipher->sizes + cipher->associated_size);
    store64(lengths + 8, size);
    poly_start(&secret.poly, secret.key);
    poly_absorb(&secret.poly, cipher->sizes, sizeof cipher->sizes);
    poly_absorb(&secret.poly, cipher->associated, cipher->associated_size);
    absorb_payload(&secret.poly, cipher->lanes, payload, size);
    poly_absorb(&secret.poly, lengths, sizeof lengths);
    authentic = poly_matches(&secret.poly, secret.key + 16, payload + size);
    wipe(&secret, sizeof secret);
    return authentic;
}
