/*
 * The device that a policy sees: a ledger in front of a driver.
 *
 * Every count that grades a policy is taken here, from its calls. Misuse never reaches the driver:
 * it is noted as the device's fault, which whoever called the policy must look at afterwards.
 */
#ifndef SIM_DEVICES_DEVICE_H
#define SIM_DEVICES_DEVICE_H

#include "base/map.h"
#include "base/pool.h"
#include "base/rule.h"
#include "base/tree.h"
#include "sim/devices/driver.h"

/* A zeroed configuration is the simulated device with the default profile and no capacity. */
struct device_config {
    const char *name; /* "sim" if NULL */
    uint64_t gpu;
    char card[128]; /* the name of a real one, once device_probe has seen it */
    const struct profile *profile;
    bool has_capacity;
    uint64_t capacity;

    /* Calls that can be refused count from 1: segment_alloc, reserve, handles_create, map, bind. */
    const uint64_t *refused_calls; /* ascending */
    size_t refused_call_count;
    uint64_t refuse_calls_from; /* this one and all later; 0 for none */
    bool grants_addresses;      /* reserve and map count, but are not refused for their number */
    uint64_t failed_host_alloc; /* counting from 1; 0 for none */
    uint64_t fail_host_allocs_from; /* likewise */

    /* Of the simulated device. */
    bool binds_buffers;
    bool cannot_map;
    uint64_t granule;      /* a power of two that fits in 32 bits; 0 for the default */
    uint64_t fence_delay;  /* events until a fence passes unaided; 0 for the default */
    uint64_t address_seed; /* other than 0 scatters segments, to show what depends on their order */
};

struct device_totals {
    uint64_t reserved, peak_reserved;
    uint64_t footprint, peak_footprint;
    uint64_t allocs, frees; /* calls that obtain and return memory */
    uint64_t syncs;         /* calls of synchronize */
    uint64_t fence_waits;
    uint64_t page_moves; /* handles mapped that had been mapped before */
    uint64_t buffer_binds;
    uint64_t refusable_calls, refused_calls;
    uint64_t least_refused_footprint; /* no smaller capacity would have granted more; 0 if none */
    uint64_t host_allocs;
    /* With `timed` only: time in the device and its driver, and the calls that it covers. */
    uint64_t inside_ns, timed_calls;
    uint64_t program_ns; /* the part of inside_ns that the program's waits took */
};

enum device_call_kind {
    CALL_SEGMENT_ALLOC,
    CALL_SEGMENT_FREE,
    CALL_RESERVE,
    CALL_UNRESERVE,
    CALL_CREATE,
    CALL_RELEASE,
    CALL_MAP,
    CALL_UNMAP,
    CALL_SYNCHRONIZE, /* also precedes each CALL_SEGMENT_FREE */
    CALL_FENCE_RECORD,
    CALL_FENCE_PASSED, /* the policy has learnt it, by a query or a wait */
    CALL_STREAM_WAIT,  /* the policy's, or the program's */
};

/* A legal call that has been granted. Only the fields that suit its kind are set. */
struct device_call {
    enum device_call_kind kind;
    uint64_t segment, address, offset;
    uint64_t size; /* of the segment or the unmapped range; of each handle, where there are any */
    uint32_t memory_kind;
    struct allocsim_handles handles;
    uint64_t fence, stream;
};

/* A failure becomes the device's fault. */
typedef allocsim_status device_listener(void *context, const struct device_call *call,
                                        struct allocsim_error *error);

/*
 * The address that a new segment or reservation is said to have, or 0 for the driver's own. The
 * device ignores one that overlaps a segment, or the base of a reservation.
 */
typedef uint64_t device_address_source(void *context, bool is_reservation, uint64_t size);

struct device_segment {
    uint64_t id;
    uint64_t address; /* as the policy was told it */
    struct driver_memory memory;
    bool is_reservation;
    bool has_given_address;      /* from the address source, rather than the driver */
    struct tree_node by_address; /* with an address source only; else its weight is 0 */
    struct tree mappings;        /* by offset; the weight of a node is its length in bytes */
    uint64_t buffer_count;
    char *host_view; /* or NULL */
};

struct device {
    struct allocsim_device public;
    struct device_config config;
    struct driver *driver;
    struct device_totals totals;
    struct stream_clocks clocks;

    allocsim_status fault; /* the first one */
    struct allocsim_error fault_text;
    enum rule broken_rule; /* by its policy; set by whoever finds that, the device or an observer */

    bool timed;
    /* Runs before each call of the policy's that may reach the driver; or NULL. */
    void (*before_call)(void *context);
    void *before_call_context;
    device_listener *listener;
    void *listener_context;
    uint64_t listening_ns; /* on a real device, where it must not pass for driver time */
    device_address_source *address_source; /* or NULL */
    void *address_context;
    struct tree addresses;

    struct map segments; /* from an ID to its struct device_segment */
    struct map buffers;
    struct map host_blocks; /* the keys are the addresses */
    struct tree handle_runs;
    struct pool segment_nodes, run_nodes, buffer_nodes;
    uint64_t limit; /* on the footprint */
    uint64_t handle_bytes;
    uint64_t segments_made, handles_made;
    size_t next_refusal;
    bool has_host_views;
    bool continues_call; /* see struct device_inside */
    struct counts_before_run {
        uint64_t peak_reserved, peak_footprint, allocs, frees;
    } before_run;
};

/* Takes over `driver`, even on failure. The arrays in `config` must outlast the device. */
allocsim_status device_create(struct driver *driver, const struct device_config *config,
                              struct device **device, struct allocsim_error *error);
/* Gives back whatever the policy left. Accepts NULL. */
void device_close(struct device *device);

/* Follows a call that may have reached the device: a fault explains whatever `answer` was. */
allocsim_status device_outcome(const struct device *device, allocsim_status answer,
                               struct allocsim_error *error);

/* For a device in use. What it holds beyond a lower capacity stays, and nothing more is granted. */
void device_set_capacity(struct device *device, uint64_t capacity);

/* Leaves the calls so far out of the counts and the time. The memory that they obtained stays. */
void device_start_counting(struct device *device);

/* All of host_free but the free() itself, which is the caller's if it returns true. */
bool device_forget_host_memory(struct device *device, void *memory);

/* NULL if there is none. */
struct device_segment *device_find_segment(const struct device *device, uint64_t id);

/* For a node of a segment's `mappings`. */
uint64_t device_mapped_handle_size(struct tree_node *mapping);
/* In handles that are mapped nowhere. */
uint64_t device_unmapped_bytes(const struct device *device);

struct device_range {
    uint64_t segment, offset, size;
};

/*
 * The same physical bytes as the front of `range`, named in one way however often they are mapped.
 * The result may be shorter than `range`, but is not empty unless that is.
 */
struct device_range device_first_mapping(struct device *device, struct device_range range);

/* Nanoseconds in the driver so far: measured if it is real and `timed` is set, else modelled. */
uint64_t device_driver_ns(const struct device *device);

/* A synchronisation by the program. It is not counted against the policy. */
void device_program_sync(struct device *device);
/* Likewise, it makes later work on `stream` run after all that is queued on `on`. */
void device_program_wait(struct device *device, uint64_t stream, uint64_t on);
/* A buffer that the program binds. The configured refusals pass it by. */
allocsim_status device_program_bind(struct device *device, uint64_t segment, uint64_t offset,
                                    uint64_t size, uint64_t *buffer);

/* Opening a device by its name. */

/* A real device does not survive fork: open it in the process that uses it. */
allocsim_status device_open(const struct device_config *config, struct device **device,
                            struct allocsim_error *error);

/* Gives the name its one spelling, or fails if no driver has it. */
allocsim_status device_settle_name(struct device_config *config, struct allocsim_error *error);

/* Opens a real device in a child process, so that a missing one is reported once, and early. */
allocsim_status device_probe(struct device_config *config, struct allocsim_error *error);

const char *device_name(const struct device_config *config);
/* The policy that is the driver's own pool, or NULL. Its blocks have no placements. */
const struct allocsim_policy *device_own_pool(const struct device_config *config);
/* Those of all the drivers; NULL past the last. */
const struct allocsim_policy *device_pool_at(size_t index);

/* False for the simulated device. Opens nothing. */
bool device_is_real(const struct device_config *config);

/* Spins while a real driver wipes `bytes` that were freed, lest a later request wait for that. */
void device_let_wipe(uint64_t bytes);

#endif
