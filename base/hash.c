#include "base/hash.h"

#include <string.h>
#include <sys/auxv.h>

uint64_t hash_bytes(uint64_t state, const void *bytes, size_t length)
{
    const unsigned char *next = bytes;
    uint64_t word;

    state = hash_word(state, length);
    for (; length >= sizeof word; next += sizeof word, length -= sizeof word) {
        memcpy(&word, next, sizeof word);
        state = hash_word(state, word);
    }
    for (word = 0; length; length--)
        word = word << 8 | next[length - 1];
    return hash_word(state, word);
}

uint64_t hash_secret_seed(void)
{
    /* The kernel gives every process 16 random bytes. */
    return hash_bytes(0, (const void *)getauxval(AT_RANDOM), 16);
}
