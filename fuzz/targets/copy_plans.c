/* Both steps of the copy planner, held to a copy that goes element by element. */
#include <string.h>

#include "fuzz/targets/target.h"
#include "sim/copy/plan.h"

enum {
    MOST_WIDE_DIMENSIONS = 4, /* the others have one element at most */
    MOST_EXTENT = 4,
    MOST_ELEMENT_SIZE = 3,
    MEMORY_SIZE = 2048
};

struct side {
    struct strided_dimension dimensions[COPY_MAX_DIMENSIONS];
    struct strided_buffer buffer;
    uint64_t origin; /* where the base lies in `bytes` */
    unsigned char bytes[MEMORY_SIZE];
};

struct copier {
    const struct side *from;
    struct side to;
    uint64_t chunks;
    struct allocsim_error *error;
};

static void choose_ranges(struct choices *input, struct side *to, struct side *from, size_t count)
{
    static const int64_t places[] = {0, -7, INT32_MIN + 3, INT32_MAX - 2 * MOST_EXTENT};
    unsigned wide = 0;

    for (size_t i = 0; i < count; i++) {
        struct strided_dimension *a = &to->dimensions[i], *b = &from->dimensions[i];
        uint64_t most = wide < MOST_WIDE_DIMENSIONS ? MOST_EXTENT : 1;
        uint8_t relation = choose_byte(input);

        a->min = places[choose_below(input, COUNT_OF(places))];
        a->extent = (int64_t)choose_between(input, 1, most);
        *b = *a;
        if (relation >= 160 && most > 1) {
            b->min += (int64_t)choose_below(input, 5) - 2;
            b->extent = (int64_t)choose_between(input, 1, most);
        }
        if (relation == 253)
            b->min = places[choose_below(input, COUNT_OF(places))];
        if (relation >= 254)
            (relation == 254 ? a : b)->extent = 0;
        wide += a->extent > 1 || b->extent > 1;
    }
}

/* Dimensions in any order, each dense, padded, reversed or broadcast. Only a stride of 0 aliases.
 */
static void choose_layout(struct choices *input, struct side *side, uint64_t address)
{
    size_t order[COPY_MAX_DIMENSIONS] = {0}, count = side->buffer.dimension_count;
    bool shuffled = choose_one_in(input, 3);
    int64_t span = 1;

    for (size_t i = 0; i < count; i++) {
        size_t other = shuffled ? choose_below(input, i + 1) : i;

        order[i] = order[other];
        order[other] = i;
    }
    for (size_t i = 0; i < count; i++) {
        struct strided_dimension *dimension = &side->dimensions[order[i]];
        uint64_t manner = choose_below(input, 8);
        int64_t stride = manner == 7 ? 0 : span + (manner == 6 && dimension->extent > 1);
        int64_t reach = dimension->extent ? (dimension->extent - 1) * stride : 0;

        dimension->stride = manner == 5 ? -stride : stride;
        side->origin += manner == 5 ? (uint64_t)reach * side->buffer.element_size : 0;
        span += reach;
    }
    side->buffer.dimensions = side->dimensions;
    side->buffer.base = address + side->origin;
}

/* The last dimension is the outermost loop, so where a stride is 0 the highest index wins. */
static void copy_naively(struct side *to, const struct side *from, size_t dimensions,
                         int64_t to_index, int64_t from_index)
{
    int64_t size = (int64_t)to->buffer.element_size;

    if (dimensions-- == 0) {
        memcpy(to->bytes + to->origin + to_index * size,
               from->bytes + from->origin + from_index * size, (size_t)size);
        return;
    }

    const struct strided_dimension *a = &to->dimensions[dimensions],
                                   *b = &from->dimensions[dimensions];
    for (int64_t at = a->min; at < a->min + a->extent; at++)
        if (at >= b->min && at < b->min + b->extent)
            copy_naively(to, from, dimensions, to_index + (at - a->min) * a->stride,
                         from_index + (at - b->min) * b->stride);
}

static allocsim_status copy_shape(void *context, const struct copy_shape *shape)
{
    struct copier *copier = context;

    for (size_t i = 0; i < COUNT_OF(shape->count); i++)
        EXPECT(shape->count[i] > 0 && (shape->to_stride[i] | shape->from_stride[i]) <= INT64_MAX,
               copier->error);
    for (uint64_t j = 0; j < shape->count[1]; j++) {
        for (uint64_t i = 0; i < shape->count[0]; i++, copier->chunks++) {
            uint64_t to = copier->to.origin + shape->to_offset + i * shape->to_stride[0] +
                          j * shape->to_stride[1];
            uint64_t from = copier->from->origin + shape->from_offset + i * shape->from_stride[0] +
                            j * shape->from_stride[1];

            EXPECT((wide_size)size_max(to, from) + shape->size <= MEMORY_SIZE, copier->error);
            memcpy(copier->to.bytes + to, copier->from->bytes + from, shape->size);
        }
    }
    return ALLOCSIM_OK;
}

allocsim_status fuzz_target(struct choices *input, struct allocsim_error *error)
{
    size_t count = choose_one_in(input, 8) ? choose_below(input, COPY_MAX_DIMENSIONS + 1)
                                           : choose_below(input, MOST_WIDE_DIMENSIONS + 1);
    struct strided_buffer shape = {.element_size = choose_between(input, 1, MOST_ELEMENT_SIZE),
                                   .dimension_count = count};
    struct side to = {.buffer = shape}, from = {.buffer = shape};
    struct copy_plan plan;

    choose_ranges(input, &to, &from, count);
    choose_layout(input, &to, MEMORY_SIZE);
    choose_layout(input, &from, 0);
    for (size_t i = 0; i < MEMORY_SIZE; i++)
        from.bytes[i] = (unsigned char)(1 + (i + i / 251 * 17) % 251);

    struct copier first = {&from, to, 0, error}, second = first;
    copy_naively(&to, &from, count, 0, 0);
    copy_plan_make(&plan, &to.buffer, &from.buffer);
    TRY(copy_plan_run(&plan, copy_shape, &first));
    EXPECT(memcmp(first.to.bytes, to.bytes, MEMORY_SIZE) == 0, error);
    copy_plan_improve(&plan);
    TRY(copy_plan_run(&plan, copy_shape, &second));
    EXPECT(memcmp(second.to.bytes, to.bytes, MEMORY_SIZE) == 0, error);
    EXPECT(second.chunks <= first.chunks, error);
    return ALLOCSIM_OK;
}
