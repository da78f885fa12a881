/*
 * allocsim's public interface: what a policy provides, the device that it calls, and the library.
 *
 * A policy deals in (segment, offset) and never touches the memory that it manages. A plug-in is a
 * shared object that defines `allocsim_plugin`; it needs this header and no library.
 *
 * Compatibility: what is built against one release works with every later one. Enumerations gain
 * values only at the end. Six structures may gain members at the end: the two tables, which carry
 * their size, and the device, request, block and prior segment, which allocsim lends by pointer.
 * No other structure ever changes. Before using a member that is newer than the oldest release that
 * it supports, a plug-in looks at `device->ops->size`.
 */
#ifndef ALLOCSIM_H
#define ALLOCSIM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ALLOCSIM_VERSION "0.2.0"
#define ALLOCSIM_ABI_VERSION 1 /* stays the same while the tables only grow */

#define ALLOCSIM_EXPORT __attribute__((visibility("default")))

typedef enum allocsim_status {
    ALLOCSIM_OK,
    ALLOCSIM_REFUSED, /* no device memory for it: a result, not an error */
    ALLOCSIM_NO_HOST_MEMORY,
    ALLOCSIM_INVALID,      /* bad input or option */
    ALLOCSIM_UNSUPPORTED,  /* not possible on this device or machine */
    ALLOCSIM_BROKEN_RULE,  /* a policy misbehaved */
    ALLOCSIM_SYSTEM_ERROR, /* a file, library or driver failed */
    ALLOCSIM_CANCELLED     /* by the caller's progress function */
} allocsim_status;

/* One line for a person, without a final newline. */
struct allocsim_error {
    char message[1024];
};

/* ---- The device ---------------------------------------------------------------------------- */

/* A device allocation or a reserved address range. IDs count from 0 and are never reused. */
struct allocsim_segment {
    uint64_t id;
    uint64_t address;
    uint64_t size;
};

/* Physical handles with the consecutive numbers first, first + 1, ... */
struct allocsim_handles {
    uint64_t first;
    uint64_t count;
};

enum allocsim_capability {
    ALLOCSIM_CAN_MAP = 1 << 0,  /* reserve, handles_create and map work */
    ALLOCSIM_CAN_BIND = 1 << 1, /* blocks are used through buffer objects */
};

struct allocsim_device {
    const struct allocsim_device_ops *ops;
    uint64_t total;        /* bytes of memory; always finite */
    uint64_t page_size;    /* reservations, handles and mappings are multiples of it */
    uint32_t capabilities; /* of enum allocsim_capability */
    /* Vulkan's bufferImageGranularity; see ALLOCSIM_HONOURS_GRANULES. Newer than release 0.1.0. */
    uint32_t granule;
};

/*
 * A call that returns a status may be refused, and then changes nothing. The others need no
 * checking: on misuse or a driver failure the device notes the cause and the run ends.
 */
struct allocsim_device_ops {
    uint32_t abi_version;
    uint32_t size; /* of this table, in the allocsim that is running */

    /* Zeroed memory for bookkeeping, or NULL. Tests make the Nth call fail, and find leaks. */
    void *(*host_alloc)(struct allocsim_device *device, size_t count, size_t size);
    /* Accepts NULL. */
    void (*host_free)(struct allocsim_device *device, void *memory);

    /* `size` is at least 1, `alignment` a power of two, and `kind` as in a request. */
    allocsim_status (*segment_alloc)(struct allocsim_device *device, uint64_t size,
                                     uint64_t alignment, uint32_t kind,
                                     struct allocsim_segment *segment);
    /* Synchronises the device first. */
    void (*segment_free)(struct allocsim_device *device, uint64_t segment);

    /* A segment of addresses with no memory behind them. It must be unmapped to be given back. */
    allocsim_status (*reserve)(struct allocsim_device *device, uint64_t size,
                               struct allocsim_segment *segment);
    void (*unreserve)(struct allocsim_device *device, uint64_t segment);

    /* Creates `count` handles of `size` bytes each. Only unmapped handles may be released. */
    allocsim_status (*handles_create)(struct allocsim_device *device, uint64_t size, uint64_t count,
                                      struct allocsim_handles *handles);
    void (*handles_release)(struct allocsim_device *device, const struct allocsim_handles *runs,
                            size_t run_count);

    /* Maps whole handles one after another. A handle may be mapped at several addresses. */
    allocsim_status (*map)(struct allocsim_device *device, uint64_t segment, uint64_t offset,
                           struct allocsim_handles handles);
    /* The range must hold whole handles and no gap. Does not wait for queued work. */
    void (*unmap)(struct allocsim_device *device, uint64_t segment, uint64_t offset, uint64_t size);

    /* Waits for every stream, which also completes every deferred block. */
    void (*synchronize)(struct allocsim_device *device);

    /* A fence, never 0, passes once the work queued on its stream before it has finished. */
    uint64_t (*fence_record)(struct allocsim_device *device, uint64_t stream);
    /* Whether it has passed. Never waits. */
    bool (*fence_query)(struct allocsim_device *device, uint64_t fence);
    void (*fence_wait)(struct allocsim_device *device, uint64_t fence);

    /* With ALLOCSIM_CAN_BIND only. A buffer is never 0, and is destroyed before its segment. */
    allocsim_status (*buffer_bind)(struct allocsim_device *device, uint64_t segment,
                                   uint64_t offset, uint64_t size, uint64_t *buffer);
    void (*buffer_destroy)(struct allocsim_device *device, uint64_t buffer);

    /* Queues a copy of `size` contiguous bytes on `stream`. */
    void (*copy)(struct allocsim_device *device, uint64_t to_segment, uint64_t to_offset,
                 uint64_t from_segment, uint64_t from_offset, uint64_t size, uint64_t stream);

    /* The rest is newer than release 0.1.0. */

    /* Work queued on `stream` from now on runs after the fence. The host does not wait. */
    void (*stream_wait)(struct allocsim_device *device, uint64_t stream, uint64_t fence);
    /*
     * Whether that is sure already: by waits, the program's too, or because the fence is known to
     * have passed. Makes no call of the driver.
     */
    bool (*stream_follows)(struct allocsim_device *device, uint64_t stream, uint64_t fence);
    /*
     * Host memory that stands for a plain segment until it is freed, for a policy that keeps
     * headers in it. It is aligned as the address is, up to 4 GiB. NULL for over 64 GiB.
     */
    void *(*segment_memory)(struct allocsim_device *device, uint64_t segment);
};

/* ---- A policy ------------------------------------------------------------------------------ */

struct allocsim_request {
    uint64_t size;      /* at least 1, and possibly near 2^64 */
    uint64_t alignment; /* a power of two, at most the policy's max_alignment */
    uint64_t stream;
    uint64_t pool;  /* other than 0 is private */
    uint64_t index; /* for a policy that plans: which of its lifetimes this is */
    uint32_t kind;  /* memory type */
    bool dedicated; /* it wants a segment to itself */
    bool image;     /* in Vulkan's optimal tiling, rather than a buffer. Newer than release 0.1.0 */
};

/* A policy's answer. It arrives zeroed, and comes back unchanged in defer and free. */
struct allocsim_block {
    uint64_t segment; /* its ID */
    uint64_t offset;
    uint64_t size;   /* bytes set aside, at least those requested */
    uintptr_t token; /* the policy's own */
    uint64_t buffer; /* set by a policy that binds buffers itself */
};

/* A request that holds memory during the events [begin, end). No two ends coincide. */
struct allocsim_lifetime {
    uint64_t size; /* may be 0; alloc is not called for those */
    uint64_t alignment;
    uint64_t begin;
    uint64_t end;
};

enum allocsim_option_type {
    ALLOCSIM_OPTION_SIZE,    /* bytes, with or without a unit; in `integer` */
    ALLOCSIM_OPTION_INTEGER, /* in `integer` */
    ALLOCSIM_OPTION_BOOLEAN, /* 0 or 1 in `integer` */
    ALLOCSIM_OPTION_CHOICE,  /* its position among `values`, in `integer` */
    ALLOCSIM_OPTION_REAL,    /* in `real` */
    ALLOCSIM_OPTION_TEXT     /* in `text`, which lasts until create returns */
};

struct allocsim_option {
    const char *name;
    enum allocsim_option_type type;
    const char *default_value; /* spelled as a user would; never NULL */
    /* Separated by '|': all that a choice accepts; otherwise values worth fuzzing, or NULL. */
    const char *values;
    const char *help;
};

struct allocsim_value {
    uint64_t integer;
    double real;
    const char *text;
};

/* What a policy declares. The checker holds it to these and no others. */
enum allocsim_trait {
    /* Memory freed on one stream serves another only once waits or fences order the two. */
    ALLOCSIM_HONOURS_STREAMS = 1 << 0,
    /* Memory used by one pool serves no other until it has gone back to the device. */
    ALLOCSIM_HONOURS_POOLS = 1 << 1,
    /* A block lies in a segment of its own kind. */
    ALLOCSIM_HONOURS_KINDS = 1 << 2,
    /* A dedicated block is alone in its segment. */
    ALLOCSIM_HONOURS_DEDICATED = 1 << 3,
    /* After trim, no segment or handle without a block is left, private pools aside. */
    ALLOCSIM_TRIMS_ALL = 1 << 4,
    /* Alignment applies to the offset, as in Vulkan, rather than to the address. */
    ALLOCSIM_ALIGNS_OFFSETS = 1 << 5,
    /* Once all is freed, synchronised and trimmed, it grants what a new instance would. */
    ALLOCSIM_RECOVERS = 1 << 6,
    /* When the device refuses, so does the policy. Then `fit` need not try every capacity. */
    ALLOCSIM_NEVER_RETRIES = 1 << 7,
    /* Its state is global, so only one instance may exist in a process at a time. */
    ALLOCSIM_ONE_INSTANCE = 1 << 8,
    /* It runs on the simulated CUDA runtime. allocsim_cuda.h sets this. */
    ALLOCSIM_CALLS_CUDA = 1 << 9,
    /* Several threads may be in alloc, free, trim, resize and its operations at once. */
    ALLOCSIM_THREAD_SAFE = 1 << 10,
    /* Straight after a free, it grants the same request again. */
    ALLOCSIM_REGRANTS = 1 << 11,
    /* It refuses nothing that would fit between the blocks of one of its segments. */
    ALLOCSIM_USES_HOLES = 1 << 12,
    /* A buffer and an image never share a granule of a segment. */
    ALLOCSIM_HONOURS_GRANULES = 1 << 13,
};

enum allocsim_piece_state {
    ALLOCSIM_PIECE_LIVE,
    ALLOCSIM_PIECE_DEFERRED, /* dropped by the program, and not yet fit for reuse */
    ALLOCSIM_PIECE_FREE,
    ALLOCSIM_PIECE_UNMAPPED /* addresses with no memory behind them */
};

/* Part of a segment, as its policy sees it. What the policy does not track is 0. */
struct allocsim_piece {
    uint64_t segment;
    uint64_t offset;
    uint64_t size;
    uint64_t requested_size;
    uint64_t stream;
    uint64_t pool;
    uint64_t gc_counter; /* how long it has been free, on the policy's own clock */
    enum allocsim_piece_state state;
};

/* `piece` and `name` need last only for the call. */
typedef void allocsim_piece_visitor(void *context, const struct allocsim_piece *piece);
typedef void allocsim_statistic_visitor(void *context, const char *name, uint64_t value);

/* A segment, or one mapped range of a reservation, that existed before the first event. */
struct allocsim_prior_segment {
    uint64_t address;
    uint64_t size;
    uint64_t reservation; /* the address of its reservation, or 0 for a plain segment */
    uint64_t stream;
    uint64_t pool;
    bool small; /* it serves small requests */
};

/* One more thing that a policy can be told to do, such as to dump its state or change an option. */
struct allocsim_operation {
    const char *name; /* one word */
    /* It moves no block, and may refuse. `argument` is any number, and mostly below 256. */
    allocsim_status (*run)(void *self, uint64_t argument);
};

/*
 * An instance is never called from two threads at once, unless it declares ALLOCSIM_THREAD_SAFE.
 * Several may exist at the same time.
 *
 * A function with a status may run out of host memory, or pass on a failure of the device. Beyond
 * that, free, defer and trim always succeed, and create and plan say in `error` why they did not.
 */
struct allocsim_policy {
    uint32_t abi_version; /* ALLOCSIM_ABI_VERSION */
    uint32_t size;        /* sizeof(struct allocsim_policy) */
    const char *name;
    const char *summary;                   /* one line, or NULL */
    const struct allocsim_option *options; /* NULL, or ending in one with no name */
    uint32_t traits;                       /* of enum allocsim_trait */
    uint64_t max_alignment; /* larger ones are refused on its behalf; 0 accepts any */

    /* `options` has a value for each declared option, in order. On failure no destroy follows. */
    allocsim_status (*create)(struct allocsim_device *device, const struct allocsim_value *options,
                              void **self, struct allocsim_error *error);
    /* Returns everything to the device, even while blocks are live. */
    void (*destroy)(void *self);
    allocsim_status (*alloc)(void *self, const struct allocsim_request *request,
                             struct allocsim_block *block);
    /* Work queued on `stream` may still use the block. */
    allocsim_status (*free)(void *self, const struct allocsim_block *block, uint64_t stream);

    /* The rest may be NULL. */

    /*
     * The program has dropped the block, but another stream still uses it. Either free follows, or
     * the policy synchronises first (segment_free does too): then the block is the policy's again,
     * and no free follows. Without this function a deferred block stays live until its free.
     */
    allocsim_status (*defer)(void *self, const struct allocsim_block *block);
    /* Gives cached memory back to the device. */
    allocsim_status (*trim)(void *self);
    /* Returns the first broken invariant, or NULL. */
    const char *(*check)(void *self);
    /* Visits every piece of every segment, each segment in address order. */
    void (*walk)(void *self, allocsim_piece_visitor *visit, void *context);
    /* Visits each of the policy's own counts. */
    void (*statistics)(void *self, allocsim_statistic_visitor *visit, void *context);
    /* The reason for the latest refusal, or NULL. */
    const char *(*why_refused)(void *self);

    /* Called once before the first alloc, in order of `begin`. Makes the policy offline. */
    allocsim_status (*plan)(void *self, const struct allocsim_lifetime *lifetimes, size_t count,
                            struct allocsim_error *error);

    /*
     * A recorded starting state: every prior segment by ascending address, then each block at its
     * address. While a segment is adopted, the device hands out the recorded address.
     * So far allocsim calls these three on no plug-in.
     */
    allocsim_status (*adopt_segment)(void *self, const struct allocsim_prior_segment *segment);
    allocsim_status (*adopt_block)(void *self, const struct allocsim_request *request,
                                   uint64_t address, uint64_t size, struct allocsim_block *block);
    /* Returns the idle memory at [address, address + size) to the device, or refuses. */
    allocsim_status (*release)(void *self, uint64_t address, uint64_t size);

    /* The rest is newer than release 0.1.0. So far only fuzzing calls it. */

    /*
     * Changes a block, whose request differed from this one only in size. It may move, with its
     * contents. After any failure it is as it was.
     */
    allocsim_status (*resize)(void *self, const struct allocsim_request *request,
                              struct allocsim_block *block);
    const struct allocsim_operation *operations; /* ending in one with no name */
};

/* The one symbol that a plug-in defines. */
ALLOCSIM_EXPORT extern const struct allocsim_policy allocsim_plugin;

/* ---- The library --------------------------------------------------------------------------- */

/*
 * For programs that link with -lallocsim. Settings are "KEY=VALUE,..." or NULL, and figures go by
 * name, so that both can grow. On failure the object asked for is NULL, and `error`, unless it is
 * NULL too, says why.
 */
struct allocsim_trace;
struct allocsim_result;

/* Of the library that was loaded, which may be newer than ALLOCSIM_VERSION. */
ALLOCSIM_EXPORT const char *allocsim_version(void);

/* Reads a file of any supported format. Settings: device (as --trace-device), lookahead. */
ALLOCSIM_EXPORT allocsim_status allocsim_trace_open(const char *path, const char *settings,
                                                    struct allocsim_trace **trace,
                                                    struct allocsim_error *error);
/* What the reader had to guess or leave out, a line each; NULL past the last. */
ALLOCSIM_EXPORT const char *allocsim_trace_note(const struct allocsim_trace *trace, size_t index);
/* Accepts NULL. */
ALLOCSIM_EXPORT void allocsim_trace_close(struct allocsim_trace *trace);

/*
 * Runs `policy`, spelled as for -p, on the simulated device. Refused requests are part of the
 * result. Settings: capacity (a size), and check, stop_at_failure and timed (true or false).
 * Several threads may replay one trace at once. A plug-in runs in the calling process.
 */
ALLOCSIM_EXPORT allocsim_status allocsim_replay(const struct allocsim_trace *trace,
                                                const char *policy, const char *settings,
                                                struct allocsim_result **result,
                                                struct allocsim_error *error);

/* Told what is going on, a few times a second, in the calling thread. False cancels the work. */
typedef bool allocsim_progress(void *context, const char *activity);

/*
 * Runs a command that reads traces, such as "explain", or "diff". `arguments` are its operands and
 * flags, as on the command line, and end in NULL. `progress` may be NULL. Policies run in child
 * processes, so a plug-in cannot take the caller down.
 *
 * The result has the members "results", a list of the objects that --json prints; "notes", a list
 * of what it would say on standard error; and "passed", false where the exit status would be 1.
 */
ALLOCSIM_EXPORT allocsim_status allocsim_run(const char *command, const char *const *arguments,
                                             allocsim_progress *progress, void *context,
                                             struct allocsim_result **result,
                                             struct allocsim_error *error);

/*
 * A result is a nested value, like JSON. That of allocsim_replay is one object with the keys of
 * `allocsim replay --json`. Its parts last as long as it does. These accept NULL for a part that is
 * missing, and return NULL past the last key or item.
 */
ALLOCSIM_EXPORT const char *allocsim_result_key(const struct allocsim_result *result, size_t index);
/* An item of a list, or the member of an object that has the key with this index. */
ALLOCSIM_EXPORT const struct allocsim_result *
allocsim_result_item(const struct allocsim_result *result, size_t index);
ALLOCSIM_EXPORT const struct allocsim_result *
allocsim_result_member(const struct allocsim_result *result, const char *key);
/*
 * The member `key`, or with NULL the value itself. False or NULL if it is unknown, null or of
 * another kind. A boolean is the integer 0 or 1, and an integer is also a real.
 */
ALLOCSIM_EXPORT bool allocsim_result_integer(const struct allocsim_result *result, const char *key,
                                             uint64_t *value);
ALLOCSIM_EXPORT bool allocsim_result_real(const struct allocsim_result *result, const char *key,
                                          double *value);
ALLOCSIM_EXPORT const char *allocsim_result_text(const struct allocsim_result *result,
                                                 const char *key);
/*
 * Spells any part as "json", or a whole result of allocsim_run as "text", which is what the command
 * shows on a terminal, or as "html", the same for a notebook. The caller passes `*text` to free().
 */
ALLOCSIM_EXPORT allocsim_status allocsim_result_format(const struct allocsim_result *result,
                                                       const char *format, char **text,
                                                       struct allocsim_error *error);
/* Of a whole result, or NULL. A result may outlast its trace. */
ALLOCSIM_EXPORT void allocsim_result_free(struct allocsim_result *result);

#ifdef __cplusplus
}
#endif

#endif
