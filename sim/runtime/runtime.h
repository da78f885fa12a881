/*
 * The simulated CUDA runtime: libcudart and libcuda, on top of a run's device.
 *
 * An allocator never touches its memory, so addresses are all that it needs. Each run has a `gpu`,
 * which is current while the allocator is being called. calls.c gives CUDA's names to the functions
 * here, and holds one lock around each. They return CUDA's codes, which the two APIs share.
 */
#ifndef SIM_RUNTIME_RUNTIME_H
#define SIM_RUNTIME_RUNTIME_H

#include <setjmp.h>

#include "base/map.h"
#include "base/size.h"
#include "base/tree.h"
#include "sim/devices/cuda/api.h"
#include "sim/devices/inside.h"
#include "sim/runtime/codes.h"

#define SIMULATED_GPU "allocsim's simulated GPU"

/* Weak, so that the tests' driver can put calls of its own in their place. */
#define CUDA_ENTRY ALLOCSIM_EXPORT __attribute__((weak))

enum call_run {
    RUN_OF_NONE,
    RUN_OF_CREATES,
    RUN_OF_MAPS,
    RUN_OF_RELEASES
};

/* How often one stream or event was found unfinished. */
struct polls {
    uint64_t gpu, visit; /* the serial and the visit in which */
    uint64_t count;
};

struct gpu {
    struct allocsim_device *device;
    const struct device_inside *inside;
    uint64_t serial;       /* never that of an earlier one */
    bool tolerates_misuse; /* as CUDA does, with an error code alone */
    cu_result sticky;      /* once the device has failed, every call does */

    struct tree regions;  /* segments and reservations, by address */
    struct tree mappings; /* by address */
    struct tree handles;  /* by their number */
    struct tree pools;
    struct tree streams;  /* the trace's, by their number */
    struct tree captured; /* the streams that are, by their number */
    cu_pool default_pool;
    uint64_t closed_mappings; /* that cuMemSetAccess has not opened */

    bool has_refused; /* a call, as out of memory */
    uint64_t synchronisations;
    /* The program queues work only between its calls of the allocator, the visits. */
    uint64_t visits;
    bool is_idle;                                    /* synchronised in this visit */
    uint64_t polls;                                  /* in this visit, that found work unfinished */
    uint64_t asked_visit, asked_stream, asked_fence; /* the latest question about a stream */
    struct polls polls_of_default_streams;
    enum call_run run;
    uint64_t bytes_in_run;
    /* Of a run of creations that was refused: its first handle, and what is yet to be released. */
    uint64_t first_in_run, refused_bytes;
};

/* What belongs to the process. The tests' driver changes the last two. */
extern struct runtime {
    uint64_t objects;       /* alive: allocations, handles, streams, events and so on */
    const char *early_call; /* the first that failed because no run had begun yet */
    int device_count;
    /* Before each call, under the lock. Other than CU_OK is the call's result. */
    cu_result (*intercept)(const char *call);
} runtime;

/* ---- gpu.c ---- */

allocsim_status gpu_open(struct allocsim_device *device, struct gpu **gpu,
                         struct allocsim_error *error);
/* With `sweeps` it gives back the memory that is left, which otherwise is a leak. */
void gpu_close(struct gpu *gpu, bool sweeps);
/* Makes it current, and begins a visit. */
void gpu_enter(struct gpu *gpu);

/*
 * If set, a call that is not simulated jumps here instead of returning. Most allocators would end
 * the process on its error, and be blamed for a crash.
 */
extern _Thread_local jmp_buf *way_out;

void runtime_lock(void);
void runtime_unlock(void);

/* Has the value of `work`, which may use `gpu`. That is NULL between runs, unless it is needed. */
#define RUNTIME_CALL(name, needs_gpu, work)                   \
    __extension__({                                           \
        struct gpu *gpu;                                      \
        cu_result began = call_begin(name, needs_gpu, &gpu);  \
        call_end(began == CU_OK ? (cu_result)(work) : began); \
    })
cu_result call_begin(const char *name, bool needs_gpu, struct gpu **gpu);
cu_result call_end(cu_result result);

/* Breaks the rule `device-misuse` in the name of the current call, and returns `result`. */
PRINTF_LIKE(3) cu_result gpu_misuse(struct gpu *gpu, cu_result result, const char *format, ...);
/* Ends the run with no blame. `what` is "" for the whole call, or such as " with flags". */
cu_result gpu_unsimulated(struct gpu *gpu, const char *what);
/* For what a call of the device, or a lack of host memory, came to. */
cu_result gpu_result(struct gpu *gpu, allocsim_status status);
/* The next call of the device continues a run of its kind, or starts one. */
void gpu_join_run(struct gpu *gpu, enum call_run run);

/* Zeroed and counted, or NULL. */
void *object_new(size_t size);
void object_delete(void *object);
/* For a stream, event, pool or handle. Names ascend, so one that was destroyed stays unknown. */
uint64_t object_name(void);

#define DEVICE_CALL(gpu, call, ...) ((gpu)->device->ops->call((gpu)->device, __VA_ARGS__))

#define CU_TRY(call)                   \
    do {                               \
        cu_result try_result = (call); \
        if (try_result != CU_OK)       \
            return try_result;         \
    } while (0)

/* ---- memory.c ---- */

enum region_kind {
    REGION_PLAIN,
    REGION_RESERVED,
    REGION_OF_POOL
};

struct region {
    struct tree_node by_address; /* its weight is the size */
    uint64_t segment;
    enum region_kind kind;
};

/* The one that holds the address, or NULL. */
struct region *region_at(const struct gpu *gpu, uint64_t address);
cu_result region_open(struct gpu *gpu, uint64_t size, enum region_kind kind,
                      struct region **region);
void region_close(struct gpu *gpu, struct region *region);

/* Sets the segment and offset, or breaks the rule `outside-segment`. */
allocsim_status memory_locate(struct gpu *gpu, uint64_t address, struct allocsim_block *block);
/* The same for a block of `block->size` that is handed out, which a kernel must be able to use. */
allocsim_status memory_accept(struct gpu *gpu, uint64_t address, struct allocsim_block *block);
cu_result memory_alloc(struct gpu *gpu, cu_pointer *address, size_t size);
cu_result memory_free(struct gpu *gpu, cu_pointer address);
cu_result memory_info(struct gpu *gpu, size_t *available, size_t *total);
void memory_close(struct gpu *gpu, bool sweeps);

/* ---- pages.c ---- */

cu_result pages_granularity(struct gpu *gpu, size_t *size, const cu_handle_properties *properties,
                            unsigned option);
cu_result pages_reserve(struct gpu *gpu, cu_pointer *address, size_t size, size_t alignment,
                        unsigned long long flags);
cu_result pages_unreserve(struct gpu *gpu, cu_pointer address, size_t size);
cu_result pages_create(struct gpu *gpu, cu_handle *made, size_t size,
                       const cu_handle_properties *properties, unsigned long long flags);
cu_result pages_release(struct gpu *gpu, cu_handle name);
cu_result pages_map(struct gpu *gpu, cu_pointer address, size_t size, size_t offset, cu_handle name,
                    unsigned long long flags);
cu_result pages_set_access(struct gpu *gpu, cu_pointer address, size_t size,
                           const cu_access *access, size_t count);
cu_result pages_unmap(struct gpu *gpu, cu_pointer address, size_t size);
/* Whether any mapping in the range still lacks the right to read and write. */
bool pages_are_closed(const struct gpu *gpu, uint64_t address, uint64_t size);
void pages_close(struct gpu *gpu, bool sweeps);

/* ---- pools.c ---- */

cu_result pool_create(struct gpu *gpu, cu_pool *made, const cu_pool_properties *properties);
cu_result pool_destroy(struct gpu *gpu, cu_pool name);
cu_result pool_default(struct gpu *gpu, cu_pool *pool, int device);
cu_result pool_set(struct gpu *gpu, cu_pool name, unsigned attribute, const void *value);
cu_result pool_get(struct gpu *gpu, cu_pool name, unsigned attribute, void *value);
cu_result pool_trim(struct gpu *gpu, cu_pool name, size_t kept);
/* From the default pool if `name` is NULL. */
cu_result pool_alloc(struct gpu *gpu, cu_pointer *address, size_t size, cu_pool name,
                     cu_stream stream);
cu_result pool_release(struct gpu *gpu, cu_pointer address, cu_stream stream);
/* A plain free of an address in a pool's region. It synchronises. */
cu_result pool_release_plainly(struct gpu *gpu, cu_pointer address);
/* Whether the bytes, in a pool's region, lie within one allocation that has not been freed. */
bool pool_holds(const struct gpu *gpu, const struct region *region, uint64_t offset, uint64_t size);
/* After any synchronisation: each pool falls back to its release threshold. */
cu_result pools_settle(struct gpu *gpu);
void pools_close(struct gpu *gpu, bool sweeps);

/* ---- streams.c ---- */

enum {
    HIGHEST_PRIORITY = -5
};

/* A stream of the trace. That numbered 0 is CUDA's default stream, unless `is_own` is set. */
allocsim_status stream_of_trace(struct gpu *gpu, uint64_t number, bool is_own, cu_stream *name);
/* The device's number for it. */
cu_result stream_number(struct gpu *gpu, cu_stream name, uint64_t *number);
cu_result stream_create(struct gpu *gpu, cu_stream *made, unsigned flags, int priority);
/* Gives whichever of the two is not NULL. */
cu_result stream_describe(struct gpu *gpu, cu_stream name, unsigned *flags, int *priority);
cu_result stream_destroy(struct gpu *gpu, cu_stream name);
cu_result stream_query(struct gpu *gpu, cu_stream name);
cu_result stream_synchronize(struct gpu *gpu, cu_stream name);
cu_result stream_wait(struct gpu *gpu, cu_stream name, cu_event event, unsigned flags);
cu_result streams_synchronize(struct gpu *gpu);
/* For a call of the device that has waited for every stream. */
void streams_note_idle(struct gpu *gpu);
void streams_close(struct gpu *gpu);
/* Destroys every stream and event of the process. */
void streams_forget(void);

/*
 * A held stream stands for whichever one still uses a deferred block. Its work lasts until the
 * device is synchronised, until it is destroyed, or from stream_follow on until a fence passes.
 */
allocsim_status stream_hold(struct gpu *gpu, cu_stream *held);
void stream_follow(struct gpu *gpu, cu_stream held, uint64_t number);
/* While set, this thread's queries find unfinished whatever waits for a fence or a held stream. */
extern _Thread_local bool fences_stand_still;

cu_result event_create(struct gpu *gpu, cu_event *made, unsigned flags);
cu_result event_destroy(struct gpu *gpu, cu_event name);
cu_result event_record(struct gpu *gpu, cu_event name, cu_stream stream);
cu_result event_query(struct gpu *gpu, cu_event name);
cu_result event_synchronize(struct gpu *gpu, cu_event name);

/* ---- capture.c ---- */

enum hazard {
    UNSAFE_IN_CAPTURE, /* unless the capture, or the thread, is relaxed */
    ILLEGAL_IN_CAPTURE
};

cu_result capture_begin(struct gpu *gpu, cu_stream name, unsigned mode);
cu_result capture_end(struct gpu *gpu, cu_stream name, void **graph);
cu_result capture_status(struct gpu *gpu, cu_stream name, unsigned *status, uint64_t *capture);
cu_result capture_exchange_mode(unsigned *mode);
/* 0 if the stream is in none. */
uint64_t capture_of(const struct gpu *gpu, uint64_t stream);
cu_result capture_join(struct gpu *gpu, uint64_t stream, uint64_t capture);
/* A misuse, which returns `result`. */
cu_result capture_spoil(struct gpu *gpu, uint64_t capture, cu_result result);
/* Spoils every capture that forbids the current call. */
cu_result capture_check(struct gpu *gpu, enum hazard hazard);
void captures_close(struct gpu *gpu);

/* ---- context.c ---- */

cu_context context_of(int device);
cu_context context_current(void);
/* As the runtime API does on first use. */
int context_device(void);
cu_result context_set(cu_context context);
cu_result context_push(struct gpu *gpu, cu_context context);
cu_result context_pop(cu_context *popped);
cu_result device_check(int device);
cu_result device_attribute(struct gpu *gpu, int *value, unsigned attribute, int device);
cu_result device_properties(struct gpu *gpu, void *properties, int device);
/* NULL for a code that the runtime never returns. */
const char *code_name(cu_result code, bool of_driver);
const char *code_text(cu_result code);

/* ---- calls.c and unsimulated.c ---- */

/* Keeps a failure of the runtime API for cudaGetLastError, and returns it. */
cu_result last_error_note(cu_result result);
void last_error_forget(void);
/* Any name is found. What is not simulated fails when it is called. */
cu_result entry_point(const char *symbol, void **function, uint64_t flags, unsigned *status);

#endif
