/* First fit in one arena, with a choice of bugs that each need a few particular steps. */
#include <allocsim.h>
#include <stdlib.h>

enum bug {
    NONE,
    OVERLAP,     /* the third hole of a row is taken to be larger than it is */
    CRASH,       /* at the same place */
    HANG,        /* likewise */
    NO_MERGE,    /* two holes stay apart */
    STALE_READ,  /* of a hole that has been merged away; harmless without a sanitizer */
    HEAP_LEAK,   /* such a hole is never freed */
    NO_RETRY,    /* a refused arena is used all the same */
    HOST_FAILURE /* a failed host allocation is written to */
};

#define ARENA_SIZE (UINT64_C(1) << 36)

struct hole {
    uint64_t offset, size;
    struct hole *next;
};

struct brittle {
    struct allocsim_device *device;
    enum bug bug;
    struct allocsim_segment arena;
    struct hole *holes; /* by offset */
};

static allocsim_status create(struct allocsim_device *device, const struct allocsim_value *options,
                              void **self, struct allocsim_error *error)
{
    struct brittle *brittle = *self = device->ops->host_alloc(device, 1, sizeof *brittle);

    (void)error;
    if (!brittle && options[0].integer != HOST_FAILURE)
        return ALLOCSIM_NO_HOST_MEMORY;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): that is the bug */
    *brittle = (struct brittle){.device = device, .bug = (enum bug)options[0].integer};
    return ALLOCSIM_OK;
}

static void destroy(void *self)
{
    struct brittle *brittle = self;

    for (struct hole *hole = brittle->holes, *next; hole; hole = next) {
        next = hole->next;
        free(hole);
    }
    if (brittle->arena.size)
        brittle->device->ops->segment_free(brittle->device, brittle->arena.id);
    brittle->device->ops->host_free(brittle->device, brittle);
}

static void join_next(const struct brittle *brittle, struct hole *hole)
{
    struct hole *volatile next = hole->next;

    if (!next || hole->offset + hole->size != next->offset || brittle->bug == NO_MERGE)
        return;
    hole->size += next->size;
    hole->next = next->next;
    if (brittle->bug != HEAP_LEAK)
        free(next);
    if (brittle->bug == STALE_READ)
        (void)*(volatile uint64_t *)&next->size; /* NOLINT(clang-analyzer-unix.Malloc): the bug */
}

static allocsim_status add_hole(struct brittle *brittle, uint64_t offset, uint64_t size)
{
    struct hole *before = NULL, **link = &brittle->holes, *hole = malloc(sizeof *hole);

    if (!hole)
        return ALLOCSIM_NO_HOST_MEMORY;
    for (; *link && (*link)->offset < offset; link = &before->next)
        before = *link;
    *hole = (struct hole){offset, size, *link};
    *link = hole;
    join_next(brittle, hole);
    if (before)
        join_next(brittle, before);
    return ALLOCSIM_OK;
}

static allocsim_status open_arena(struct brittle *brittle)
{
    allocsim_status status =
        brittle->device->ops->segment_alloc(brittle->device, ARENA_SIZE, 1, 0, &brittle->arena);

    return status == ALLOCSIM_OK || brittle->bug == NO_RETRY ? add_hole(brittle, 0, ARENA_SIZE)
                                                             : status;
}

static bool misjudges(const struct brittle *brittle, const struct hole *hole, unsigned place,
                      uint64_t size)
{
    if (place != 2 || !hole->next || size != hole->size + 1)
        return false;
    if (brittle->bug == CRASH)
        abort();
    for (volatile bool stuck = brittle->bug == HANG; stuck;)
        continue;
    return brittle->bug == OVERLAP;
}

static allocsim_status take(void *self, const struct allocsim_request *request,
                            struct allocsim_block *block)
{
    struct brittle *brittle = self;
    allocsim_status status = brittle->arena.size ? ALLOCSIM_OK : open_arena(brittle);
    struct hole **link = &brittle->holes, *hole;

    if (status != ALLOCSIM_OK)
        return status;
    for (unsigned place = 0; (hole = *link) && hole->size < request->size; link = &hole->next)
        if (misjudges(brittle, hole, place++, request->size))
            break;
    if (!hole)
        return ALLOCSIM_REFUSED;
    *block = (struct allocsim_block){
        .segment = brittle->arena.id, .offset = hole->offset, .size = request->size};
    if (hole->size > request->size) {
        hole->offset += request->size;
        hole->size -= request->size;
    } else {
        *link = hole->next;
        free(hole);
    }
    return ALLOCSIM_OK;
}

static allocsim_status give_back(void *self, const struct allocsim_block *block, uint64_t stream)
{
    (void)stream;
    return add_hole(self, block->offset, block->size);
}

static const struct allocsim_option options[] = {
    {"bug", ALLOCSIM_OPTION_CHOICE, "none",
     "none|overlap|crash|hang|no_merge|stale_read|heap_leak|no_retry|host_failure",
     "what goes wrong"},
    {0},
};

const struct allocsim_policy allocsim_plugin = {
    .abi_version = ALLOCSIM_ABI_VERSION,
    .size = sizeof(struct allocsim_policy),
    .name = "brittle",
    .options = options,
    .traits = ALLOCSIM_RECOVERS,
    .max_alignment = 1,
    .create = create,
    .destroy = destroy,
    .alloc = take,
    .free = give_back,
};
