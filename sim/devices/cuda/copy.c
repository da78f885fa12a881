/*
 * Copies. One call moves rows at a fixed pitch, in slices that lie a whole number of rows apart.
 * A loop that does not fit those rules on both sides is run on the host, a call for each turn.
 */
#include "sim/devices/cuda/state.h"

struct loop {
    uint64_t count;
    uint64_t to_stride, from_stride;
};

/* The loops that one call takes, and those that are left. */
struct division {
    struct loop rows, slices;
    struct loop left[2];
};

static const struct loop once = {.count = 1};

static bool is_pitch(const struct cuda *cuda, struct loop rows, uint64_t width)
{
    return rows.count > 1 && size_min(rows.to_stride, rows.from_stride) >= width &&
           size_max(rows.to_stride, rows.from_stride) <= cuda->max_pitch;
}

static bool is_whole_rows(uint64_t slice_stride, uint64_t pitch, uint64_t rows)
{
    return slice_stride % pitch == 0 && slice_stride / pitch >= rows;
}

static bool is_box(const struct cuda *cuda, struct loop rows, struct loop slices, uint64_t width)
{
    return is_pitch(cuda, rows, width) && slices.count > 1 &&
           is_whole_rows(slices.to_stride, rows.to_stride, rows.count) &&
           is_whole_rows(slices.from_stride, rows.from_stride, rows.count);
}

static struct division divide(const struct cuda *cuda, const struct copy_shape *shape)
{
    struct loop a = {shape->count[0], shape->to_stride[0], shape->from_stride[0]};
    struct loop b = {shape->count[1], shape->to_stride[1], shape->from_stride[1]};
    bool a_is_pitch = is_pitch(cuda, a, shape->size);

    if (is_box(cuda, a, b, shape->size))
        return (struct division){a, b, {once, once}};
    if (is_box(cuda, b, a, shape->size))
        return (struct division){b, a, {once, once}};
    if (is_pitch(cuda, b, shape->size) && (!a_is_pitch || b.count > a.count))
        return (struct division){b, once, {a, once}};
    if (a_is_pitch)
        return (struct division){a, once, {b, once}};
    return (struct division){once, once, {a, b}};
}

static struct cu_copy_side side(cu_pointer address, uint64_t pitch, uint64_t slice_stride,
                                uint64_t rows)
{
    return (struct cu_copy_side){.memory_type = CU_DEVICE_MEMORY,
                                 .device = address,
                                 .pitch = pitch,
                                 .height = size_max(slice_stride / pitch, rows)};
}

static allocsim_status copy_once(struct cuda *cuda, cu_pointer to, cu_pointer from, uint64_t width,
                                 const struct division *division, cu_stream stream)
{
    struct loop rows = division->rows, slices = division->slices;

    cuda->driver.copy_calls++;
    if (rows.count == 1)
        return CUDA_CALL(cuda, copy, to, from, width, stream);

    const cu_copy copy = {
        .from = side(from, rows.from_stride, slices.from_stride, rows.count),
        .to = side(to, rows.to_stride, slices.to_stride, rows.count),
        .width = width,
        .height = rows.count,
        .depth = slices.count,
    };
    return CUDA_CALL(cuda, copy_strided, &copy, stream);
}

allocsim_status cuda_copy(struct driver *driver, const struct driver_memory *to,
                          const struct driver_memory *from, const struct copy_shape *shape,
                          uint64_t stream)
{
    struct cuda *cuda = cuda_of(driver);
    const struct division division = divide(cuda, shape);
    const struct loop inner = division.left[0], outer = division.left[1];
    cu_stream queue;

    TRY(cuda_stream(cuda, stream, &queue));
    for (uint64_t j = 0; j < outer.count; j++) {
        cu_pointer target = to->address + shape->to_offset + j * outer.to_stride;
        cu_pointer source = from->address + shape->from_offset + j * outer.from_stride;

        for (uint64_t i = 0; i < inner.count; i++)
            TRY(copy_once(cuda, target + i * inner.to_stride, source + i * inner.from_stride,
                          shape->size, &division, queue));
    }
    return ALLOCSIM_OK;
}

allocsim_status cuda_upload(struct driver *driver, const struct driver_memory *to, uint64_t offset,
                            const void *bytes, size_t size)
{
    TRY(cuda_synchronize(driver));
    TRY(CUDA_CALL(cuda_of(driver), upload, to->address + offset, bytes, size));
    /* It may return with the bytes still on their way, and our streams do not wait for it. */
    return cuda_synchronize(driver);
}

allocsim_status cuda_download(struct driver *driver, const struct driver_memory *from,
                              uint64_t offset, void *bytes, size_t size)
{
    TRY(cuda_synchronize(driver));
    return CUDA_CALL(cuda_of(driver), download, bytes, from->address + offset, size);
}
