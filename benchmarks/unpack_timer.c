/* Times one way of decrypting or inflating, and prints its least CPU time in seconds.
   Usage: unpack_timer STORED PLAIN. A macro chooses the way; the key and nonce are zeros.
   STORED holds messages, each after its stored size and its plain size. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const uint8_t zeros[32];

#if defined(SODIUM)
#include <sodium.h>
static int unpack(uint8_t *in, size_t in_size, uint8_t *out, size_t size)
{
    return sodium_init() < 0 || crypto_aead_chacha20poly1305_ietf_decrypt(
                                    out, NULL, NULL, in, in_size, NULL, 0, zeros, zeros);
}
#elif defined(OPENSSL)
#include <openssl/evp.h>
static int unpack(uint8_t *in, size_t in_size, uint8_t *out, size_t size)
{
    EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
    int written, ok = EVP_DecryptInit_ex(context, EVP_chacha20_poly1305(), NULL, zeros, zeros) &&
                      EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_TAG, 16, in + size) &&
                      EVP_DecryptUpdate(context, out, &written, in, (int)size) &&
                      EVP_DecryptFinal_ex(context, out + written, &written);
    EVP_CIPHER_CTX_free(context);
    return !ok;
}
#elif defined(MBEDTLS)
#include <mbedtls/chachapoly.h>
static int unpack(uint8_t *in, size_t in_size, uint8_t *out, size_t size)
{
    mbedtls_chachapoly_context context;
    mbedtls_chachapoly_init(&context);
    return mbedtls_chachapoly_setkey(&context, zeros) ||
           mbedtls_chachapoly_auth_decrypt(&context, size, zeros, NULL, 0, in + size, in, out);
}
#elif defined(ZLIB)
#include <zlib.h>
static int unpack(uint8_t *in, size_t in_size, uint8_t *out, size_t size)
{
    z_stream stream = {.next_in = in, .avail_in = in_size, .next_out = out, .avail_out = size};
    int status = inflateInit2(&stream, -15) ? Z_ERRNO : inflate(&stream, Z_FINISH); /* no checksum */
    inflateEnd(&stream);
    return status != Z_STREAM_END;
}
#else
int bench_unpack(const void *, size_t, const void *, size_t, const uint8_t *, void *, size_t);
static int unpack(uint8_t *in, size_t in_size, uint8_t *out, size_t size)
{
    return bench_unpack(in, in_size, NULL, 0, zeros, out, size);
}
#endif

static uint8_t *read_file(const char *path, size_t *size)
{
    FILE *file = fopen(path, "rb");
    uint8_t *bytes;
    if (!file || fseek(file, 0, SEEK_END)) exit(1);
    bytes = malloc(*size = ftell(file));
    rewind(file);
    if (!bytes || !fread(bytes, *size, 1, file)) exit(1);
    return bytes;
}

int main(int count, char **words)
{
    size_t in_size, size;
    uint8_t *in = read_file(words[1], &in_size), *plain = read_file(words[2], &size);
    uint8_t *out = malloc(size);
    double least = 1e9;
    for (count = 0; count < 5; count++) { /* the first round also pays for the buffer's pages */
        clock_t start = clock();
        uint8_t *from = in, *to = out;
        uint32_t sizes[2];
        double taken;
        for (; from < in + in_size; from += sizes[0], to += sizes[1]) {
            memcpy(sizes, from, sizeof sizes);
            if (unpack(from += sizeof sizes, sizes[0], to, sizes[1])) return 1;
        }
        taken = (double)(clock() - start) / CLOCKS_PER_SEC;
        if (taken < least) least = taken;
    }
    printf("%.9f\n", least);
    return memcmp(out, plain, size) != 0;
}
