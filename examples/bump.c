/*
 * A first plug-in: place each request after the last in one arena, and start over when it empties.
 *
 *     cc -shared -fPIC -Iinclude examples/bump.c -o bump.so
 *     allocsim replay TRACE -p ./bump.so:arena=8GiB --check
 */
#include <allocsim.h>

enum {
    MAX_ALIGNMENT = 4096
};

struct bump {
    struct allocsim_device *device;
    struct allocsim_segment arena; /* its size is 0 until the first request */
    uint64_t arena_size, top, live_blocks;
};

static allocsim_status create(struct allocsim_device *device, const struct allocsim_value *options,
                              void **self, struct allocsim_error *error)
{
    struct bump *bump = *self = device->ops->host_alloc(device, 1, sizeof *bump);

    (void)error;
    if (!bump)
        return ALLOCSIM_NO_HOST_MEMORY;
    *bump = (struct bump){.device = device, .arena_size = options[0].integer};
    return ALLOCSIM_OK;
}

static void destroy(void *self)
{
    struct bump *bump = self;

    if (bump->arena.size)
        bump->device->ops->segment_free(bump->device, bump->arena.id);
    bump->device->ops->host_free(bump->device, bump);
}

static allocsim_status take(void *self, const struct allocsim_request *request,
                            struct allocsim_block *block)
{
    struct bump *bump = self;
    uint64_t padding = -bump->top & (request->alignment - 1), room = bump->arena_size - bump->top;

    /* Subtract, because a sum could wrap: a request may be for nearly 2^64 bytes. */
    if (padding > room || request->size > room - padding)
        return ALLOCSIM_REFUSED;
    if (!bump->arena.size) {
        allocsim_status status = bump->device->ops->segment_alloc(bump->device, bump->arena_size,
                                                                  MAX_ALIGNMENT, 0, &bump->arena);
        if (status != ALLOCSIM_OK)
            return status;
    }
    *block = (struct allocsim_block){
        .segment = bump->arena.id, .offset = bump->top + padding, .size = request->size};
    bump->top = block->offset + block->size;
    bump->live_blocks++;
    return ALLOCSIM_OK;
}

static allocsim_status give_back(void *self, const struct allocsim_block *block, uint64_t stream)
{
    struct bump *bump = self;

    (void)block;
    (void)stream;
    if (--bump->live_blocks == 0)
        bump->top = 0;
    return ALLOCSIM_OK;
}

const struct allocsim_policy allocsim_plugin = {
    .abi_version = ALLOCSIM_ABI_VERSION,
    .size = sizeof(struct allocsim_policy),
    .name = "bump",
    .options = (const struct allocsim_option[]){{"arena", ALLOCSIM_OPTION_SIZE, "64GiB",
                                                 "4KiB|1MiB|64GiB", "the size of the arena"},
                                                {0}},
    .traits = ALLOCSIM_RECOVERS | ALLOCSIM_NEVER_RETRIES,
    .max_alignment = MAX_ALIGNMENT,
    .create = create,
    .destroy = destroy,
    .alloc = take,
    .free = give_back,
};
