/* ChaCha20-Poly1305 (RFC 8439), decryption only. No branch or index depends on the key.
   Call aead_start, then aead_absorb for the associated data, then aead_open. */

#define LIMB 0x3ffffffUL /* Poly1305 counts in five limbs of 26 bits */

struct aead {
    uint32_t state[16], stream[16];
    uint32_t r[5], s[4], sum[5];
    uint32_t block[4];
    uint64_t absorbed;
};

/* Volatile, or an optimiser that sees a constant key could decrypt at compile time. */
static void load_words(uint32_t *words, const volatile uint8_t *bytes, unsigned count)
{
    unsigned i;
    for (i = 0; i < 4 * count; i++) words[i / 4] = words[i / 4] >> 8 | (uint32_t)bytes[i] << 24;
}

static uint8_t byte_at(const uint32_t *words, size_t index)
{
    return (uint8_t)(words[index / 4] >> index % 4 * 8);
}

static uint32_t rotate(uint32_t word, int bits)
{
    return word << bits | word >> (32 - bits);
}

static void chacha_next_block(struct aead *aead)
{
    uint32_t *x = aead->stream;
    unsigned i;
    memcpy(x, aead->state, sizeof aead->state);
    for (i = 0; i < 80; i++) { /* quarter rounds: four on columns, then four on diagonals */
        unsigned slant = i / 4 % 2;
        uint32_t *a = x + i % 4, *b = x + 4 + (i + slant) % 4;
        uint32_t *c = x + 8 + (i + 2 * slant) % 4, *d = x + 12 + (i + 3 * slant) % 4;
        *a += *b, *d = rotate(*d ^ *a, 16);
        *c += *d, *b = rotate(*b ^ *c, 12);
        *a += *b, *d = rotate(*d ^ *a, 8);
        *c += *d, *b = rotate(*b ^ *c, 7);
    }
    for (i = 0; i < 16; i++) x[i] += aead->state[i];
    aead->state[12]++;
}

static void add_words(uint32_t limbs[5], const uint32_t words[4])
{
    limbs[0] += words[0] & LIMB;
    limbs[1] += (words[0] >> 26 | words[1] << 6) & LIMB;
    limbs[2] += (words[1] >> 20 | words[2] << 12) & LIMB;
    limbs[3] += (words[2] >> 14 | words[3] << 18) & LIMB;
    limbs[4] += words[3] >> 8;
}

/* sum = (sum + block + 2^128) * r, modulo 2^130 - 5 but not fully reduced. */
static void poly_block(struct aead *aead)
{
    uint32_t h[5];
    uint64_t carry = 0;
    unsigned i, j;
    memcpy(h, aead->sum, sizeof h);
    add_words(h, aead->block);
    h[4] += (uint32_t)1 << 24;
    for (i = 0; i < 5; i++) {
        for (j = 0; j < 5; j++)
            carry += (uint64_t)h[j] * (j <= i ? aead->r[i - j] : 5 * aead->r[i + 5 - j]);
        aead->sum[i] = (uint32_t)(carry & LIMB);
        carry >>= 26;
    }
    carry = 5 * carry + aead->sum[0];
    aead->sum[0] = (uint32_t)(carry & LIMB);
    aead->sum[1] += (uint32_t)(carry >> 26);
}

/* Zero if the finished sum, plus s, is the tag. It takes the same time wherever they differ. */
static uint8_t poly_difference(const struct aead *aead, const uint8_t tag[16])
{
    uint64_t total = 5;
    unsigned i, limb = 0;
    uint8_t difference = 0;
    for (i = 0; i < 5; i++) total = (total + aead->sum[i]) >> 26;
    total *= 5; /* if sum >= 2^130 - 5, taking that away adds 5 to the low 128 bits */
    for (i = 0; i < 16; i++) {
        if (26 * limb < 8 * i + 8) total += (uint64_t)aead->sum[limb] << (26 * limb - 8 * i), limb++;
        total += byte_at(aead->s, i);
        difference |= (uint8_t)(total ^ tag[i]);
        total >>= 8;
    }
    return difference;
}

static void aead_start(struct aead *aead, const uint8_t key[32], const uint8_t nonce[12])
{
    unsigned i;
    memset(aead, 0, sizeof *aead);
    load_words(aead->state, (const uint8_t *)"expand 32-byte k", 4);
    load_words(aead->state + 4, key, 8);
    load_words(aead->state + 13, nonce, 3);
    chacha_next_block(aead);
    for (i = 0; i < 4; i++) aead->stream[i] &= i ? 0x0ffffffcUL : 0x0fffffffUL;
    add_words(aead->r, aead->stream);
    memcpy(aead->s, aead->stream + 4, sizeof aead->s);
}

static void aead_absorb(struct aead *aead, const void *data, size_t size)
{
    const uint8_t *bytes = (const uint8_t *)data;
    while (size--) {
        uint32_t *word = &aead->block[aead->absorbed % 16 / 4];
        *word = *word >> 8 | (uint32_t)*bytes++ << 24;
        if (++aead->absorbed % 16 == 0) poly_block(aead);
    }
}

/* The number's low bytes, least first; past the eighth, zeros. */
static void aead_absorb_number(struct aead *aead, uint64_t number, unsigned size)
{
    for (; size; size--, number >>= 8) {
        uint8_t byte = (uint8_t)number;
        aead_absorb(aead, &byte, 1);
    }
}

/* Decrypts and returns 1 if the tag is right. Either way it wipes the key from `aead`. */
static int aead_open(struct aead *aead, const uint8_t tag[16], const uint8_t *ciphertext,
                     size_t size, uint8_t *out)
{
    uint64_t associated = aead->absorbed;
    size_t i;
    int authentic;
    aead_absorb_number(aead, 0, (unsigned)(0 - associated) % 16);
    aead_absorb(aead, ciphertext, size);
    aead_absorb_number(aead, 0, (unsigned)(0 - size) % 16);
    aead_absorb_number(aead, associated, 8);
    aead_absorb_number(aead, size, 8);
    authentic = poly_difference(aead, tag) == 0;
    for (i = 0; authentic && i < size; i++) {
        if (i % 64 == 0) chacha_next_block(aead);
        out[i] = ciphertext[i] ^ byte_at(aead->stream, i % 64);
    }
    for (i = 0; i < sizeof *aead; i++) ((volatile uint8_t *)aead)[i] = 0;
    return authentic;
}
