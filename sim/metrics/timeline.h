/*
 * The byte counts over time, in a bounded number of points.
 *
 * A point stands for a stretch of events and holds the most that each count reached in it, so
 * thinning loses no peak.
 */
#ifndef SIM_METRICS_TIMELINE_H
#define SIM_METRICS_TIMELINE_H

#include "sim/metrics/holes.h"

enum {
    TIMELINE_MAX_POINTS = 500
};

struct timeline_point {
    uint64_t event; /* the last of the stretch, counting from 1 */
    uint64_t live, requested, allocated, reserved, footprint;
    uint64_t least_requested;
    bool has_holes;
    struct holes holes; /* after `event` */
};

struct timeline {
    size_t count;
    struct timeline_point points[TIMELINE_MAX_POINTS];
};

struct timeline_recorder {
    struct observer observer;
    struct timeline *timeline;
    struct timeline_point point; /* the one in the making; its `event` is 0 until it has one */
    uint64_t stride;
    uint64_t peak_reserved, peak_footprint;
    struct hole_meter meter;
    int64_t credit; /* steps that may go into measuring holes */
};

void timeline_recorder_init(struct timeline_recorder *recorder, struct timeline *timeline);

#endif
