#include "sim/devices/profile.h"

#include "base/hash.h"

const struct profile default_profile = {
    .name = "NVIDIA H200",
    .total = 150109880320,
    .page_size = 2 * MIB,
    .row_count = 8,
    .rows =
        {
            {2 * MIB, {34.5, 29.8, 8.9, 20.8, 14.5, 9.6, 10.7}},
            {8 * MIB, {35.2, 33.2, 10.1, 21.4, 15.0, 11.4, 12.8}},
            {20 * MIB, {41.5, 37.5, 12.6, 22.1, 15.6, 18.4, 18.2}},
            {64 * MIB, {42.4, 49.2, 9.4, 36.7, 23.7, 37.6, 45.3}},
            {256 * MIB, {60.9, 105.7, 11.4, 37.7, 22.8, 98.2, 150.7}},
            {1 * GIB, {99.3, 331.7, 22.4, 64.6, 36.3, 364.2, 573.5}},
            {4 * GIB, {371.0, 1329.6, 73.9, 158.1, 73.6, 1432.9, 2251.4}},
            {16 * GIB, {4210.1, 6317.6, 2868.2, 529.2, 207.1, 5523.0, 8957.2}},
        },
};

/* The line through two neighbouring rows. */
static double along_stretch(const struct profile_row *row, enum cost cost, uint64_t bytes)
{
    double along = (double)(bytes - row->bytes) / (double)(row[1].bytes - row->bytes);

    return row->microseconds[cost] + along * (row[1].microseconds[cost] - row->microseconds[cost]);
}

static double beyond(const struct profile *profile, enum cost cost, uint64_t bytes)
{
    const struct profile_row *last = &profile->rows[profile->row_count - 1];
    double least = last->microseconds[cost], most = least * (double)bytes / (double)last->bytes;
    double continued = last > profile->rows ? along_stretch(last - 1, cost, bytes) : most;

    return continued < least ? least : continued > most ? most : continued;
}

static double cost_us(const struct profile *profile, enum cost cost, uint64_t bytes)
{
    const struct profile_row *row = profile->rows, *last = row + profile->row_count - 1;

    if (bytes <= row->bytes)
        return row->microseconds[cost];
    if (bytes >= last->bytes)
        return beyond(profile, cost, bytes);
    while (row[1].bytes < bytes)
        row++;
    return along_stretch(row, cost, bytes);
}

double profile_cost_ns(const struct profile *profile, enum cost cost, uint64_t bytes)
{
    return cost_us(profile, cost, bytes) * 1000;
}

uint64_t profile_hash(const struct profile *profile)
{
    uint64_t hash = hash_word(hash_word(0, profile->total), profile->page_size);

    /* Passing over those of 0 keeps stored keys valid when a later release knows another cost. */
    for (size_t cost = 0; cost < FIXED_COST_COUNT; cost++)
        if (profile->fixed_microseconds[cost] > 0)
            hash = hash_bytes(hash_word(hash, cost), &profile->fixed_microseconds[cost],
                              sizeof(double));
    return hash_bytes(hash, profile->rows, profile->row_count * sizeof *profile->rows);
}
