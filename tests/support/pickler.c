#include "tests/support/pickler.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "tests/support/testing.h"

struct pickler {
    enum pickler_manner manner;
    const char *next;
    FILE *file;
    ARRAY(struct text) memo; /* how each value is spelled; empty if it is not to be shared */
};

static void put(struct pickler *pickler, int opcode, uint64_t operand, int size)
{
    fputc(opcode, pickler->file);
    for (int i = 0; i < size; i++)
        fputc((int)(operand >> 8 * i & 0xff), pickler->file);
}

static bool recall(struct pickler *pickler, struct text spelling)
{
    for (size_t i = 0; i < pickler->memo.count; i++) {
        if (pickler->memo.items[i].length == spelling.length &&
            memcmp(pickler->memo.items[i].start, spelling.start, spelling.length) == 0) {
            put(pickler, i < 256 ? 'h' : 'j', i, i < 256 ? 1 : 4);
            return true;
        }
    }
    return false;
}

static void store(struct pickler *pickler, struct text spelling)
{
    size_t place = pickler->memo.count;

    require(ARRAY_PUSH(&pickler->memo, spelling) == ALLOCSIM_OK);
    if (pickler->manner == LIKE_PYTHON_4)
        put(pickler, 0x94, 0, 0);
    else
        put(pickler, place < 256 ? 'q' : 'r', place, place < 256 ? 1 : 4);
}

static void put_integer(struct pickler *pickler, const char *digits)
{
    uint64_t value = strtoull(digits, NULL, 0);

    if (digits[0] == '-' || (value >= 65536 && value <= INT32_MAX)) {
        put(pickler, 'J', value, 4);
    } else if (value < 65536) {
        put(pickler, value < 256 ? 'K' : 'M', value, value < 256 ? 1 : 2);
    } else {
        int size = (int)(size_log2(value) + 1) / 8 + 1;

        size = pickler->manner == LIKE_PYTORCH_CXX && size < 8 ? 8 : size;
        put(pickler, 0x8a, 0, 0);
        put(pickler, size, value, size < 8 ? size : 8);
        if (size > 8)
            put(pickler, 0, 0, 0);
    }
}

static void put_word(struct pickler *pickler, struct text word)
{
    bool is_number = strchr("-0123456789", word.start[0]) != NULL;

    if (is_number && memchr(word.start, '.', word.length)) {
        double real = strtod(word.start, NULL);
        uint64_t bits;

        memcpy(&bits, &real, sizeof bits);
        put(pickler, 'G', __builtin_bswap64(bits), 8);
    } else if (is_number) {
        put_integer(pickler, word.start);
    } else if (text_is(word, "True") || text_is(word, "False")) {
        put(pickler, text_is(word, "True") ? 0x88 : 0x89, 0, 0);
    } else if (text_is(word, "None")) {
        put(pickler, 'N', 0, 0);
    } else if (!recall(pickler, word)) {
        bool is_short = pickler->manner == LIKE_PYTHON_4;
        size_t quote = word.start[0] == '\'';

        put(pickler, is_short ? 0x8c : 'X', word.length - 2 * quote, is_short ? 1 : 4);
        fwrite(word.start + quote, 1, word.length - 2 * quote, pickler->file);
        store(pickler, word);
    }
}

static struct text spelling_at(const char *start)
{
    size_t length = 0;

    if (*start == '\'')
        return (struct text){start, strcspn(start + 1, "'") + 2};
    if (!strchr("[{(", *start))
        return (struct text){start, strcspn(start, " :]})")};
    for (int depth = 0; length == 0 || depth; length++)
        depth += (strchr("[{(", start[length]) != NULL) - (strchr("]})", start[length]) != NULL);
    return (struct text){start, length};
}

static bool has_next(struct pickler *pickler)
{
    pickler->next += strspn(pickler->next, " :");
    return !strchr("]})", *pickler->next);
}

static void put_value(struct pickler *pickler);

static void put_items(struct pickler *pickler, bool is_dict)
{
    bool batched = pickler->manner == LIKE_PYTORCH_CXX ||
                   (pickler->manner != ONE_AT_A_TIME && has_next(pickler));

    if (batched)
        put(pickler, '(', 0, 0);
    for (size_t count = 1; has_next(pickler); count++) {
        put_value(pickler);
        if (!batched && (!is_dict || count % 2 == 0))
            put(pickler, is_dict ? 's' : 'a', 0, 0);
    }
    if (batched)
        put(pickler, is_dict ? 'u' : 'e', 0, 0);
}

static void put_value(struct pickler *pickler)
{
    struct text spelling = spelling_at(pickler->next);
    char opening = *pickler->next++;
    /* As in real snapshots, frames are shared, and entries and lists are not. */
    bool is_frame = strncmp(spelling.start, "{name", 5) == 0;
    struct text shared = is_frame ? spelling : text_of("");

    if (opening == '(') {
        while (has_next(pickler))
            put_value(pickler);
        put(pickler, 0x86, 0, 0);
        store(pickler, shared);
    } else if (opening != '[' && opening != '{') {
        put_word(pickler, spelling);
    } else if (!is_frame || !recall(pickler, spelling)) {
        put(pickler, opening == '{' ? '}' : ']', 0, 0);
        if (pickler->manner != LIKE_PYTORCH_CXX)
            store(pickler, shared);
        put_items(pickler, opening == '{');
        if (pickler->manner == LIKE_PYTORCH_CXX)
            store(pickler, shared);
    }
    pickler->next = spelling.start + spelling.length;
}

struct text pickle_of(const char *literal, enum pickler_manner manner)
{
    static char *bytes;
    size_t length;

    free(bytes);

    struct pickler pickler = {manner, literal, open_memstream(&bytes, &length), {0}};
    require(pickler.file);
    put(&pickler, 0x80, manner == LIKE_PYTHON_4 ? 4 : 2, 1);
    put_value(&pickler);
    put(&pickler, '.', 0, 0);
    require(fclose(pickler.file) == 0);
    free(pickler.memo.items);
    return (struct text){bytes, length};
}
