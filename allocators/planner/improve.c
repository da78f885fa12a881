#include "allocators/planner/improve.h"

#include "allocators/planner/first_fit.h"
#include "allocators/planner/ranks.h"
#include "allocators/planner/skyline.h"

void improve(struct round *round, struct workspace *space)
{
    struct part *part = &round->part;
    float *ranks;
    uint64_t *bottoms;

    if (!TAKE(space, ranks, part->count) || !TAKE(space, bottoms, part->count))
        return;
    ranks_set(part, part->rounds % RANKING_COUNT, ranks);
    if (part->rounds >= 2 * RANKING_COUNT)
        ranks_shake(part, 1, &space->random, ranks);

    uint64_t height = (part->rounds / RANKING_COUNT == 1 ? first_fit_pack : skyline_pack)(
        part, ranks, part->height, bottoms, space);
    if (height < part->height) {
        part->height = height;
        memcpy(part->bottoms, bottoms, part->count * sizeof *bottoms);
    }
}
