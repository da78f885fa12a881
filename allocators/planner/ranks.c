#include "allocators/planner/ranks.h"

static float rank_of(const struct part *part, const struct item *item, enum ranking ranking)
{
    float width = (float)(item->end - item->first), size = (float)item->size;
    float tie_break = width / ((float)part->sections + 1);

    switch (ranking) {
    case BY_WIDTH:
        return width + (float)size_log2(item->size) / 64;
    case BY_AREA:
        return width * size;
    case BY_SIZE:
        return size * (1 + tie_break / 1024);
    case BY_EARLY_START:
        return (float)(part->sections - item->first) + tie_break;
    default:
        return (float)item->end + tie_break;
    }
}

void ranks_set(const struct part *part, enum ranking ranking, float *ranks)
{
    for (uint32_t i = 0; i < part->count; i++)
        ranks[i] = rank_of(part, &part->items[i], ranking);
}

void ranks_shake(const struct part *part, float spread, struct random *random, float *ranks)
{
    for (uint32_t i = 0; i < part->count; i++)
        ranks[i] *= 1 + spread * random_fraction(random);
}
