/* Blob: Arm Compute Library's blob pool. The k-th largest slot of every group gets blob k. */
#include "allocators/registry.h"
#include "allocators/slots/slot_pool.h"
#include "base/array.h"
#include "base/size.h"

static int largest_first(const void *left, const void *right)
{
    const struct pool_slot *a = *(struct pool_slot *const *)left;
    const struct pool_slot *b = *(struct pool_slot *const *)right;

    return a->size != b->size ? compare_u64(b->size, a->size) : compare_u64(a->rank, b->rank);
}

static bool lay_one_per_blob(struct pool_slot **slots, size_t count, struct blob *blobs)
{
    array_sort(slots, count, sizeof *slots, largest_first);
    for (size_t i = 0; i < count; i++) {
        slots[i]->blob = i;
        blobs[i].size = size_max(blobs[i].size, slots[i]->size);
        blobs[i].alignment = size_max(blobs[i].alignment, slots[i]->alignment);
        blobs[i].owners = size_max(blobs[i].owners, slots[i]->members);
    }
    return true;
}

static allocsim_status blob_create(struct allocsim_device *device,
                                   const struct allocsim_value *options, void **self,
                                   struct allocsim_error *error)
{
    (void)options;
    (void)error;
    return slot_pool_create(device, lay_one_per_blob, self);
}

const struct allocsim_policy blob_policy = {
    .abi_version = ALLOCSIM_ABI_VERSION,
    .size = sizeof(struct allocsim_policy),
    .name = "blob",
    .summary = "Arm Compute Library's blob pool: a segment for each reused slot",
    .create = blob_create,
    SLOT_POOL_FUNCTIONS,
};
