#include "integrations/pytorch/backend.h"

#include "integrations/pytorch/gpus.h"

static allocsim_status alloc(int number, size_t size, void *stream, void **address,
                             const struct backend_observer *observer, struct allocsim_error *error)
{
    struct job_gpu *gpu = gpu_at(number);
    uint64_t placed = 0;

    if (__builtin_expect(!gpu, false))
        TRY(gpu_need(number, &gpu, error));
    gpu_lock(gpu, observer);

    allocsim_status status = heap_alloc(&gpu->heap, size, (uintptr_t)stream, &placed, error);
    gpu_unlock(gpu);
    *address = (void *)(uintptr_t)placed;
    return status;
}

/* Locks the GPU that has the tensor, if any has. Addresses are unique across them. */
static inline struct job_gpu *lock_owner(void *address, const struct backend_observer *observer,
                                         struct tensor ***link)
{
    for (struct job_gpu *gpu = job_gpus.latest; gpu; gpu = gpu->next) {
        gpu_lock(gpu, observer);
        *link = tensors_find(&gpu->heap.tensors, (uintptr_t)address);
        if (**link)
            return gpu;
        gpu_unlock(gpu);
    }
    return NULL;
}

static bool free_tensor(void *address, bool postpones, const struct backend_observer *observer)
{
    struct tensor **link;
    struct job_gpu *gpu = lock_owner(address, observer, &link);

    if (!gpu)
        return false;

    allocsim_status status = heap_free(&gpu->heap, link, postpones);
    if (__builtin_expect(status != ALLOCSIM_OK, false))
        gpu_remember(gpu, status);
    gpu_unlock(gpu);
    return true;
}

static bool note_use(void *address, void *stream)
{
    struct tensor **link;
    struct job_gpu *gpu = lock_owner(address, NULL, &link);

    if (!gpu)
        return false;
    gpu_remember(gpu, heap_note_use(&gpu->heap, *link, (uintptr_t)stream));
    gpu_unlock(gpu);
    return true;
}

static bool find(void *address, struct backend_piece *piece)
{
    struct tensor **link;
    struct job_gpu *gpu = lock_owner(address, NULL, &link);

    if (!gpu)
        return false;
    *piece = heap_piece_of(&gpu->heap, *link);
    gpu_unlock(gpu);
    return true;
}

/* NULL if it has not been opened. */
static struct job_gpu *lock_if_open(int number, const struct backend_observer *observer)
{
    struct job_gpu *gpu = gpu_at(number);

    if (gpu)
        gpu_lock(gpu, observer);
    return gpu;
}

static void trim(int number, const struct backend_observer *observer)
{
    struct job_gpu *gpu = lock_if_open(number, observer);

    if (!gpu)
        return;
    gpu_remember(gpu, heap_trim(&gpu->heap));
    gpu_unlock(gpu);
}

/* A GPU that cannot be opened says so again at its first allocation. */
static void open_quietly(int number)
{
    struct allocsim_error ignored;
    struct job_gpu *gpu;

    (void)gpu_need(number, &gpu, &ignored);
}

static struct job_gpu *open_and_lock(int number)
{
    open_quietly(number);
    return lock_if_open(number, NULL);
}

static void count_private(int number, const struct backend_counts *counts)
{
    struct job_gpu *gpu = open_and_lock(number);

    if (!gpu)
        return;
    heap_count_private(&gpu->heap, counts);
    gpu_apply_limit(gpu);
    gpu_unlock(gpu);
}

static double private_fraction(int number)
{
    struct job_gpu *gpu = open_and_lock(number);

    if (!gpu)
        return 1;

    const struct device *device = gpu->heap.device;
    double taken = (double)device->totals.footprint / (double)device->driver->total;
    double left = gpu->fraction == 1 ? 1 : gpu->fraction - taken;
    gpu_unlock(gpu);
    return left > 0 ? left : 0;
}

static void count(int number, struct backend_counts *counts)
{
    struct job_gpu *gpu = lock_if_open(number, NULL);

    *counts = (struct backend_counts){0};
    if (!gpu)
        return;
    heap_count(&gpu->heap, counts);
    gpu_unlock(gpu);
}

static void reset_totals(int number)
{
    struct job_gpu *gpu = lock_if_open(number, NULL);

    if (!gpu)
        return;
    heap_reset_totals(&gpu->heap);
    gpu_unlock(gpu);
}

static void word_refusal(int number, size_t size, size_t unused, struct allocsim_error *text)
{
    struct job_gpu *gpu = lock_if_open(number, NULL);

    if (!gpu) {
        error_set(text, "CUDA out of memory.");
        return;
    }
    heap_word_refusal(&gpu->heap, size, unused, gpu_limit(gpu), text);
    gpu_unlock(gpu);
}

static allocsim_status walk(int number, backend_visitor *visit, void *context)
{
    struct job_gpu *gpu = lock_if_open(number, NULL);

    if (!gpu) {
        visit(context, NULL, 0);
        return ALLOCSIM_OK;
    }

    allocsim_status status = heap_list_pieces(&gpu->heap, visit, context);
    gpu_unlock(gpu);
    return status;
}

const struct backend allocsim_private_backend = {
    .open = open_quietly,
    .alloc = alloc,
    .free = free_tensor,
    .note_use = note_use,
    .find = find,
    .trim = trim,
    .count_private = count_private,
    .private_fraction = private_fraction,
    .count = count,
    .reset_totals = reset_totals,
    .word_refusal = word_refusal,
    .walk = walk,
    .policy_name = gpus_policy_name,
};
