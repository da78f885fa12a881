/* Offset: Arm Compute Library's offset pool. The slots of a group lie side by side in one blob. */
#include "allocators/registry.h"
#include "allocators/slots/slot_pool.h"
#include "base/size.h"

static bool lay_side_by_side(struct pool_slot **slots, size_t count, struct blob *blob)
{
    uint64_t offset = 0, charge = 0;

    for (size_t i = 0; i < count; i++)
        blob->alignment = size_max(blob->alignment, slots[i]->alignment);
    for (size_t i = 0; i < count; i++) {
        slots[i]->offset = offset;
        /* Each slot is charged a whole alignment, whether or not it needs padding. */
        if (!size_add(charge, slots[i]->size, &charge) ||
            !size_add(charge, blob->alignment, &charge) ||
            !size_align(offset + slots[i]->size, blob->alignment, &offset))
            return false;
    }
    blob->size = size_max(blob->size, charge);
    blob->owners = size_max(blob->owners, count);
    return true;
}

static allocsim_status offset_create(struct allocsim_device *device,
                                     const struct allocsim_value *options, void **self,
                                     struct allocsim_error *error)
{
    (void)options;
    (void)error;
    return slot_pool_create(device, lay_side_by_side, self);
}

const struct allocsim_policy offset_policy = {
    .abi_version = ALLOCSIM_ABI_VERSION,
    .size = sizeof(struct allocsim_policy),
    .name = "offset",
    .summary = "Arm Compute Library's offset pool: reused slots in one segment",
    .create = offset_create,
    SLOT_POOL_FUNCTIONS,
};
