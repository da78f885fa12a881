/* For policies that know only their live blocks, and find the free pieces while they walk. */
#ifndef ALLOCATORS_WALK_H
#define ALLOCATORS_WALK_H

#include "allocsim.h"

/* Visits the bytes from the end of `piece` to `end`, if there are any. */
static inline void walk_on_to(struct allocsim_piece *piece, uint64_t end,
                              enum allocsim_piece_state state, allocsim_piece_visitor *visit,
                              void *context)
{
    piece->offset += piece->size;
    piece->size = end - piece->offset;
    piece->requested_size = state == ALLOCSIM_PIECE_LIVE ? piece->size : 0;
    piece->state = state;
    if (piece->size)
        visit(context, piece);
}

#endif
