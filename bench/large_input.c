/*
 * large_input KIND SIZE: writes a recording of about that size to standard output.
 *
 * A "snapshot" is laid out as Python's pickle writes PyTorch's, with stacks of 20 frames, and a
 * "bare-snapshot" has none. A "profile" is the worst case for its reader: memory events alone,
 * with no spaces or totals, out of time order.
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/random.h"
#include "base/size.h"

enum {
    LIVE = 1000,
    FRAMES = 400,
    STACKS = 300,
    DEPTH = 20,
    BATCH = 1000
};

#define FIRST_TIME_US UINT64_C(1800000000000000)

/* In the memo, these come first and the frames after them. */
static const char *const words[] = {
    "action", "addr",     "size", "stream", "time_us",        "compile_context", "frames",
    "name",   "filename", "line", "alloc",  "free_requested", "free_completed"};
enum word {
    ACTION,
    ADDR,
    SIZE,
    STREAM,
    TIME_US,
    COMPILE_CONTEXT,
    FRAMES_KEY,
    NAME,
    FILENAME,
    LINE,
    ALLOC,
    FREE_REQUESTED,
    FREE_COMPLETED,
    FIRST_FRAME
};

struct block {
    uint64_t address, size, stack;
};

struct writer {
    uint64_t written, entries;
    bool with_stacks;
};

static void put(struct writer *writer, int opcode, uint64_t operand, unsigned size)
{
    putchar_unlocked(opcode);
    for (unsigned i = 0; i < size; i++)
        putchar_unlocked((int)(operand >> 8 * i & 0xff));
    writer->written += 1 + size;
}

static void put_opcodes(struct writer *writer, const char *opcodes)
{
    for (; *opcodes; opcodes++)
        put(writer, (unsigned char)*opcodes, 0, 0);
}

static void put_string(struct writer *writer, const char *string)
{
    put(writer, 0x8c, strlen(string), 1);
    put_opcodes(writer, string);
}

static void put_recall(struct writer *writer, uint64_t place)
{
    put(writer, place < 256 ? 'h' : 'j', place, place < 256 ? 1 : 4);
}

static void put_number(struct writer *writer, enum word key, uint64_t value)
{
    put_recall(writer, key);
    if (value > INT32_MAX) {
        unsigned size = (size_log2(value) + 1) / 8 + 1;

        put(writer, 0x8a, 0, 0);
        put(writer, (int)size, value, size);
    } else if (value > UINT16_MAX) {
        put(writer, 'J', value, 4);
    } else {
        put(writer, value < 256 ? 'K' : 'M', value, value < 256 ? 1 : 2);
    }
}

static void start_snapshot(struct writer *writer)
{
    put_opcodes(writer, "\x80\x04}(");
    put_string(writer, "shared");
    put_opcodes(writer, "](");
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        put_string(writer, words[i]);
        put_opcodes(writer, "\x94");
    }
    for (uint64_t i = 0; i < FRAMES; i++) {
        put_opcodes(writer, "}\x94(");
        put_recall(writer, NAME);
        put_string(writer, "forward");
        put_recall(writer, FILENAME);
        put_string(writer, "model.py");
        put_number(writer, LINE, i);
        put_opcodes(writer, "u");
    }
    put_opcodes(writer, "e");
    put_string(writer, "segments");
    put_opcodes(writer, "]");
    put_string(writer, "device_traces");
    put_opcodes(writer, "]](");
}

static void put_entry(struct writer *writer, enum word action, struct block block)
{
    put_opcodes(writer, "}\x94(");
    put_recall(writer, ACTION);
    put_recall(writer, action);
    put_number(writer, ADDR, block.address);
    put_number(writer, SIZE, block.size);
    put_number(writer, STREAM, 0);
    put_number(writer, TIME_US, FIRST_TIME_US + writer->entries);
    put_recall(writer, COMPILE_CONTEXT);
    put_string(writer, "N/A");
    put_opcodes(writer, "\x94");
    if (writer->with_stacks) {
        struct random frames = {block.stack};

        put_recall(writer, FRAMES_KEY);
        put_opcodes(writer, "]\x94(");
        for (int i = 0; i < DEPTH; i++)
            put_recall(writer, FIRST_FRAME + random_below(&frames, FRAMES));
        put_opcodes(writer, "e");
    }
    put_opcodes(writer, ++writer->entries % BATCH ? "u" : "ue(");
}

static void put_snapshot_event(struct writer *writer, struct block block, bool frees)
{
    put_entry(writer, frees ? FREE_REQUESTED : ALLOC, block);
    if (frees)
        put_entry(writer, FREE_COMPLETED, block);
}

/* A block's time follows its place, so the file's order is far from that of time. */
static void put_profile_event(struct writer *writer, struct block block, bool frees)
{
    uint64_t time_us = FIRST_TIME_US + writer->entries + block.address / GIB % LIVE * 10000;

    writer->written += (uint64_t)printf(
        "%s{\"ph\":\"i\",\"s\":\"t\",\"name\":\"[memory]\",\"pid\":1,\"tid\":1,\"ts\":%" PRIu64
        ",\"args\":{\"Device Type\":1,\"Device Id\":0,\"Addr\":%" PRIu64 ",\"Bytes\":%s%" PRIu64
        "}}",
        writer->entries++ ? "," : "", time_us, block.address, frees ? "-" : "", block.size);
}

int main(int argc, char **argv)
{
    static struct block blocks[LIVE];
    struct allocsim_error error;
    struct random random = {1};
    uint64_t size;

    if (argc != 3 || size_parse(text_of(argv[2]), &size, &error) != ALLOCSIM_OK) {
        fputs("usage: large_input snapshot|bare-snapshot|profile SIZE\n", stderr);
        return 2;
    }

    bool is_profile = strcmp(argv[1], "profile") == 0;
    struct writer writer = {.with_stacks = strcmp(argv[1], "snapshot") == 0};
    if (is_profile)
        fputs("{\"traceEvents\":[", stdout);
    else
        start_snapshot(&writer);
    while (writer.written < size && !ferror(stdout)) {
        uint64_t place = random_below(&random, LIVE);
        struct block *block = &blocks[place];
        bool frees = block->size != 0;

        if (!frees)
            *block = (struct block){UINT64_C(0x7f0000000000) + place * GIB,
                                    random_size(&random, 8, 24), random_below(&random, STACKS)};
        (is_profile ? put_profile_event : put_snapshot_event)(&writer, *block, frees);
        block->size = frees ? 0 : block->size;
    }
    fputs(is_profile ? "]}" : "eau.", stdout);
    return fflush(stdout) != 0 || ferror(stdout);
}
