/* DEFLATE (RFC 1951). Input comes through a small window, decrypted as it is needed, and output
   goes straight to the caller's buffer. Any input is safe: with no key, no tag stands before it. */

/* A window is whole batches of the cipher's blocks. Codes of up to FAST_BITS take one look-up. */
#if SIZE_MAX > 0xffffffff || defined(__SSE2__) || defined(__ARM_NEON) || defined(__wasm__)
enum { WINDOW_BYTES = 2048, FAST_BITS = 10, FAST_DISTANCE_BITS = 8 };
#elif SIZE_MAX > 0xffff
enum { WINDOW_BYTES = 256, FAST_BITS = 9, FAST_DISTANCE_BITS = 6 };
#else
enum { WINDOW_BYTES = 64, FAST_BITS = 5, FAST_DISTANCE_BITS = 4 };
#endif

enum { END_OF_BLOCK = 256, LITERAL_SYMBOLS = 288, DISTANCE_SYMBOLS = 32, MAX_CODE_BITS = 15 };
enum { STORED_BLOCK, FIXED_BLOCK, DYNAMIC_BLOCK };

/* An entry is a symbol times ENTRY_STEP, plus the length of its code. NO_ENTRY is above them all.
   A 64-bit shift ignores the higher bits of its count, so it can take an entry unmasked. */
#define ENTRY_STEP 64u
#define NO_ENTRY 0xffffu
#define IS_LITERAL(entry) ((entry) < ENTRY_STEP * END_OF_BLOCK)
#define LOW_BITS(bits, count) ((unsigned)(bits) & ((1u << (count)) - 1))

struct input {
    struct cipher *cipher;
    const uint8_t *payload;
    size_t size;
    uint32_t loaded;   /* bytes so far, with the zeros that follow the payload */
    unsigned position; /* of the next bit, in `window` */
    uint8_t window[8 + WINDOW_BYTES]; /* the last 8 bytes of the window before come first */
};

/* A Huffman code. */
struct code {
    uint16_t *fast;    /* entries, by the next `fast_bits` of input */
    uint16_t *symbols; /* in the order of their codes */
    unsigned fast_bits;
    uint16_t counts[MAX_CODE_BITS + 1]; /* of the codes of each length */
};

static NOINLINE void slide_window(struct input *in)
{
    size_t size = in->loaded < in->size ? in->size - (size_t)in->loaded : 0;
    copy_bytes(in->window, in->window + WINDOW_BYTES, 8);
    if (size < WINDOW_BYTES) fill_bytes(in->window + 8 + size, 0, WINDOW_BYTES - size);
    else size = WINDOW_BYTES;
    if (size) cipher_read(in->cipher, in->payload + in->loaded, in->window + 8, size);
    in->loaded += WINDOW_BYTES;
}

/* Returns at least 57 bits of input, from `position` on. */
static inline uint64_t peek_bits(struct input *in, unsigned *position)
{
    if (*position >= 8 * WINDOW_BYTES) slide_window(in), *position -= 8 * WINDOW_BYTES;
    return load64(in->window + *position / 8) >> *position % 8;
}

/* Returns the next 16 bits, and moves on by `count`. */
static NOINLINE unsigned advance(struct input *in, unsigned count)
{
    uint16_t bits = (uint16_t)peek_bits(in, &in->position);
    in->position += count;
    return bits;
}

#define take_bits(in, count) LOW_BITS(advance(in, count), count)

/* Builds the code whose symbols have these lengths. Returns 0 if there is no such code. */
static NOINLINE int build_code(struct code *code, const uint8_t *lengths, unsigned count)
{
    uint16_t starts[MAX_CODE_BITS + 1];
    unsigned i, length, next = 0, reversed = 0;
    int32_t room = 1;
    fill_bytes(code->counts, 0, sizeof code->counts);
    for (i = 0; i < count; i++)
        if (lengths[i]) code->counts[lengths[i]]++;
    for (length = 1; length <= MAX_CODE_BITS; length++) {
        if ((room = 2 * room - code->counts[length]) < 0) return 0;
        starts[length] = (uint16_t)next, next += code->counts[length];
    }
    for (i = 0; i < count; i++)
        if (lengths[i]) code->symbols[starts[lengths[i]]++] = (uint16_t)i;

    /* The table doubles for each length. Codes arrive high bit first, so they count in reverse. */
    code->fast[0] = NO_ENTRY;
    for (length = 1, next = 0; length <= code->fast_bits; length++) {
        unsigned half = 1u << (length - 1), bit;
        copy_bytes(code->fast + half, code->fast, half * sizeof *code->fast);
        for (; next < starts[length]; next++) {
            code->fast[reversed] = (uint16_t)(code->symbols[next] * ENTRY_STEP + length);
            for (bit = half; reversed & bit; bit >>= 1) reversed ^= bit;
            reversed |= bit;
        }
    }
    return 1;
}

/* Returns the entry of the code that `bits` start with, however long it is. */
static NOINLINE unsigned find_entry(const struct code *code, unsigned bits)
{
    unsigned length, rank = 0, shorter = 0, entry = code->fast[LOW_BITS(bits, code->fast_bits)];
    if (entry != NO_ENTRY) return entry;
    for (length = 1; length <= MAX_CODE_BITS; length++, bits >>= 1) {
        rank = 2 * rank + (bits & 1);
        if (rank < code->counts[length]) return code->symbols[shorter + rank] * ENTRY_STEP + length;
        rank -= code->counts[length], shorter += code->counts[length];
    }
    return NO_ENTRY;
}

/* Reads the two codes of a block that is not stored. Returns 0 if they are damaged. */
static int read_codes(struct input *in, unsigned type, struct code *literals,
                      struct code *distances)
{
    static const uint8_t order[19] = {16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1,
        15};
    uint8_t lengths[LITERAL_SYMBOLS + DISTANCE_SYMBOLS];
    unsigned literal_count = LITERAL_SYMBOLS, distance_count = DISTANCE_SYMBOLS, i, count;
    if (type == FIXED_BLOCK) {
        fill_bytes(lengths, 8, LITERAL_SYMBOLS);
        fill_bytes(lengths + 144, 9, END_OF_BLOCK - 144);
        fill_bytes(lengths + END_OF_BLOCK, 7, 24);
        fill_bytes(lengths + LITERAL_SYMBOLS, 5, DISTANCE_SYMBOLS);
    } else {
        literal_count = 257 + take_bits(in, 5), distance_count = 1 + take_bits(in, 5);
        count = 4 + take_bits(in, 4);
        for (i = 0; i < sizeof order; i++)
            lengths[order[i]] = (uint8_t)(i < count ? take_bits(in, 3) : 0);
        if (!build_code(distances, lengths, sizeof order)) return 0; /* the code of the lengths */
        for (i = 0; i < literal_count + distance_count; i += count) {
            unsigned bits = advance(in, 0), entry = find_entry(distances, bits);
            unsigned symbol = entry / ENTRY_STEP, extra = symbol == 18 ? 7 : symbol - 14;
            if (entry == NO_ENTRY) return 0;
            in->position += entry % ENTRY_STEP, count = 1;
            if (symbol < 16) {
                lengths[i] = (uint8_t)symbol;
                continue;
            }
            /* Symbol 16 repeats the length before it, and 17 and 18 are runs of zeros. */
            count = (symbol == 18 ? 11 : 3) + LOW_BITS(bits >> entry % ENTRY_STEP, extra);
            in->position += extra;
            if (i + count > literal_count + distance_count || (symbol == 16 && i == 0)) return 0;
            fill_bytes(lengths + i, symbol == 16 ? lengths[i - 1] : 0, count);
        }
    }
    return build_code(literals, lengths, literal_count) &&
           build_code(distances, lengths + literal_count, distance_count);
}

/* Decodes a block to `out`, between `start` and `end`. Returns where the block ends, or NULL. */
static NOINLINE uint8_t *decode_block(struct input *in, const struct code *literals,
                                      const struct code *distances, const uint8_t *start,
                                      uint8_t *out, const uint8_t *end)
{
    /* For each symbol of a length or a distance: its least value, and how many bits add to that. */
    static const uint16_t least_length[29] = {3, 4, 5, 6, 7, 8, 9, 10, 11, 13, 15, 17, 19, 23, 27,
        31, 35, 43, 51, 59, 67, 83, 99, 115, 131, 163, 195, 227, 258};
    static const uint8_t length_bits[29] = {0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3,
        3, 4, 4, 4, 4, 5, 5, 5, 5, 0};
    static const uint16_t least_distance[30] = {1, 2, 3, 4, 5, 7, 9, 13, 17, 25, 33, 49, 65, 97,
        129, 193, 257, 385, 513, 769, 1025, 1537, 2049, 3073, 4097, 6145, 8193, 12289, 16385,
        24577};
    static const uint8_t distance_bits[30] = {0, 0, 0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7,
        8, 8, 9, 9, 10, 10, 11, 11, 12, 12, 13, 13};
    const uint16_t *fast_literals = literals->fast, *fast_distances = distances->fast;
    unsigned position = in->position;
#define DROP_BITS(count) (bits >>= (count), position += (count))
    for (;;) {
        uint64_t bits = peek_bits(in, &position);
        unsigned entry = fast_literals[LOW_BITS(bits, FAST_BITS)], symbol, i;
        size_t length, distance;
        if (entry == NO_ENTRY) entry = find_entry(literals, (unsigned)bits);
        if (IS_LITERAL(entry)) {
            i = 0;
            do { /* the bits in hand are enough for one long code and four short ones */
                if (out == end) return NULL;
                *out++ = (uint8_t)(entry / ENTRY_STEP);
                DROP_BITS(entry % ENTRY_STEP);
            } while (++i < 5 && IS_LITERAL(entry = fast_literals[LOW_BITS(bits, FAST_BITS)]));
            continue;
        }
        DROP_BITS(entry % ENTRY_STEP);
        if ((symbol = entry / ENTRY_STEP - END_OF_BLOCK - 1) >= sizeof length_bits) {
            in->position = position;
            return entry / ENTRY_STEP == END_OF_BLOCK ? out : NULL;
        }
        length = least_length[symbol] + LOW_BITS(bits, length_bits[symbol]);
        DROP_BITS(length_bits[symbol]);

        entry = fast_distances[LOW_BITS(bits, FAST_DISTANCE_BITS)];
        if (entry == NO_ENTRY) entry = find_entry(distances, (unsigned)bits);
        if ((symbol = entry / ENTRY_STEP) >= sizeof distance_bits) return NULL;
        DROP_BITS(entry % ENTRY_STEP);
        distance = least_distance[symbol] + LOW_BITS(bits, distance_bits[symbol]);
        position += distance_bits[symbol];

        if (distance > (size_t)(out - start) || length > (size_t)(end - out)) return NULL;
        if (distance >= 8 && (size_t)(end - out) >= length + 16) { /* room to copy too much */
            uint8_t *to = out;
            out += length;
            do {
                copy_bytes(to, to - distance, 8);
                copy_bytes(to + 8, to + 8 - distance, 8);
            } while ((to += 16) < out);
        } else if (distance == 1) {
            fill_bytes(out, out[-1], length), out += length;
        } else {
            for (; length; length--, out++) *out = *(out - distance);
        }
    }
}

/* Copies a stored block to `out`. Returns where it ends, or NULL. */
static uint8_t *copy_block(struct input *in, uint8_t *out, const uint8_t *end)
{
    size_t size, part;
    in->position += (0 - in->position) % 8;
    size = advance(in, 16);
    if ((size ^ advance(in, 16)) != 0xffff || size > (size_t)(end - out)) return NULL;
    for (; size; out += part, size -= part) {
        advance(in, 0);
        part = WINDOW_BYTES - in->position / 8;
        if (part > size) part = size;
        copy_bytes(out, in->window + in->position / 8, part);
        in->position += 8 * (unsigned)part;
    }
    return out;
}

/* Returns whether the payload is exactly one stream, which inflates to exactly `size` bytes. */
static NOINLINE int inflate_chunk(struct cipher *cipher, const uint8_t *payload,
                                  size_t payload_size, uint8_t *start, size_t size)
{
    struct {
        struct input in;
        struct code literals, distances;
        uint16_t fast_literals[1 << FAST_BITS], literal_symbols[LITERAL_SYMBOLS];
        uint16_t fast_distances[1 << FAST_DISTANCE_BITS], distance_symbols[DISTANCE_SYMBOLS];
    } work;
    struct input *in = &work.in;
    uint8_t *out = start, *end = start + size;
    unsigned header, is_last, type;
    int intact;
    in->cipher = cipher, in->payload = payload, in->size = payload_size, in->loaded = 0;
    in->position = 8 * (8 + WINDOW_BYTES);
    fill_bytes(in->window + WINDOW_BYTES, 0, 8);
    work.literals.fast = work.fast_literals, work.literals.fast_bits = FAST_BITS;
    work.literals.symbols = work.literal_symbols;
    work.distances.fast = work.fast_distances, work.distances.fast_bits = FAST_DISTANCE_BITS;
    work.distances.symbols = work.distance_symbols;
    do {
        header = take_bits(in, 3), is_last = header % 2, type = header / 2;
        if (type == STORED_BLOCK) out = copy_block(in, out, end);
        else if (type <= DYNAMIC_BLOCK && read_codes(in, type, &work.literals, &work.distances))
            out = decode_block(in, &work.literals, &work.distances, start, out, end);
        else out = NULL;
    } while (out && !is_last);
    intact = out == end && in->loaded + (in->position + 7) / 8 - sizeof in->window == payload_size;
    wipe(&work, sizeof work);
    return intact;
}
