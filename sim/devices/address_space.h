/*
 * A model of the addresses that the CUDA driver returns. Their order breaks ties in `caching`.
 *
 * A segment takes the lowest gap that fits in any region, or else opens a region: a multiple of
 * 32 MiB, placed as high as it fits. A segment of at most half a page shares a page with others, at
 * a multiple of 512 bytes. Pages and regions go with their last segment. Reservations ascend.
 */
#ifndef SIM_DEVICES_ADDRESS_SPACE_H
#define SIM_DEVICES_ADDRESS_SPACE_H

#include "base/error.h"
#include "base/random.h"
#include "sim/devices/gaps.h"

struct address_space {
    struct gaps for_regions, in_regions, in_shared_pages, for_reservations;
    uint64_t page_size;
    uint64_t footprint;
    bool scatters;
    struct random random;
};

/*
 * A `seed` other than 0 gives each segment a region at a random place, and a small one no more
 * alignment than it asks for. Free the space even on failure.
 */
allocsim_status address_space_init(struct address_space *space, uint64_t page_size, uint64_t seed);
void address_space_free(struct address_space *space);

/* Refuses rather than raise the footprint by more than `room`. `taken` is what to give back. */
allocsim_status address_space_take(struct address_space *space, uint64_t size, uint64_t alignment,
                                   uint64_t room, struct extent *taken);
allocsim_status address_space_give(struct address_space *space, struct extent taken);

allocsim_status address_space_reserve(struct address_space *space, uint64_t size,
                                      struct extent *taken);
allocsim_status address_space_unreserve(struct address_space *space, struct extent taken);

#endif
