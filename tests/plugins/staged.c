/* A policy for the tests of batches: it never reuses memory, and stages a mishap on request. */
#define _GNU_SOURCE 1
#include <allocsim.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum act {
    BEHAVE,
    CRASH,
    HANG,
    REJECT_OPTIONS,
    WANT_SOLITUDE,
    CRASH_IF_SQUEEZED
};

static const struct allocsim_option options[] = {
    {"arena", ALLOCSIM_OPTION_SIZE, "2MiB", NULL, "the size of its one segment"},
    {"act", ALLOCSIM_OPTION_CHOICE, "behave", "behave|crash|hang|reject|alone|fragile",
     "what goes wrong"},
    {0},
};

struct staged {
    struct allocsim_device *device;
    struct allocsim_segment arena;
    uint64_t used;
    enum act act;
};

/* Whether no other instance passes through here in the same moment. */
static bool is_alone(void)
{
    if (mkdir("occupied", 0700) != 0)
        return false;
    nanosleep(&(struct timespec){.tv_nsec = 20 * 1000 * 1000}, NULL);
    return rmdir("occupied") == 0;
}

static allocsim_status create(struct allocsim_device *device, const struct allocsim_value *values,
                              void **self, struct allocsim_error *error)
{
    struct staged staged = {.device = device, .act = (enum act)values[1].integer};

    if (staged.act == REJECT_OPTIONS || (staged.act == WANT_SOLITUDE && !is_alone())) {
        snprintf(error->message, sizeof error->message, "staged refusal");
        return ALLOCSIM_INVALID;
    }

    struct staged *copy = device->ops->host_alloc(device, 1, sizeof *copy);
    if (!copy)
        return ALLOCSIM_NO_HOST_MEMORY;

    allocsim_status status =
        device->ops->segment_alloc(device, values[0].integer, 1, 0, &staged.arena);
    if (status == ALLOCSIM_REFUSED && staged.act == CRASH_IF_SQUEEZED)
        abort();
    if (status != ALLOCSIM_OK)
        staged.arena.size = 0; /* and so every request is refused */
    *copy = staged;
    *self = copy;
    return ALLOCSIM_OK;
}

static void destroy(void *self)
{
    struct staged *staged = self;

    if (staged->arena.size)
        staged->device->ops->segment_free(staged->device, staged->arena.id);
    staged->device->ops->host_free(staged->device, staged);
}

static allocsim_status alloc(void *self, const struct allocsim_request *request,
                             struct allocsim_block *block)
{
    struct staged *staged = self;

    if (staged->act == CRASH)
        abort();
    if (staged->act == HANG && mkdir("hanging", 0700) == 0)
        pause();
    if (request->size > staged->arena.size - staged->used)
        return ALLOCSIM_REFUSED;
    *block = (struct allocsim_block){
        .segment = staged->arena.id, .offset = staged->used, .size = request->size};
    staged->used += request->size;
    return ALLOCSIM_OK;
}

static allocsim_status release(void *self, const struct allocsim_block *block, uint64_t stream)
{
    (void)self;
    (void)block;
    (void)stream;
    return ALLOCSIM_OK;
}

const struct allocsim_policy allocsim_plugin = {
    .abi_version = ALLOCSIM_ABI_VERSION,
    .size = sizeof(struct allocsim_policy),
    .name = "staged",
    .summary = "stages mishaps for the tests",
    .options = options,
    .max_alignment = 1,
    .create = create,
    .destroy = destroy,
    .alloc = alloc,
    .free = release,
};
