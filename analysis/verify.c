#include "analysis/verify.h"

#include "base/size.h"
#include "sim/recording/follower.h"

struct comparer {
    struct observer observer;
    struct verdict *verdict;
};

static uint64_t computed_address(const struct replay *replay, const struct event *event)
{
    const struct slot *slot = &replay->slots[event->slot];
    const struct device_segment *segment =
        slot->state == SLOT_EMPTY ? NULL
                                  : device_find_segment(replay->config.device, slot->block.segment);

    /* A segment that kept the simulated driver's address was not in the recording. */
    return segment && segment->address != segment->memory.address
               ? segment->address + slot->block.offset
               : 0;
}

static allocsim_status compare(struct observer *self, struct replay *replay,
                               const struct event *event, struct allocsim_error *error)
{
    struct verdict *verdict = CONTAINER_OF(self, struct comparer, observer)->verdict;

    (void)error;
    if (event->kind != EVENT_ALLOC || event->flags & (EVENT_AT_START | EVENT_OOM))
        return ALLOCSIM_OK;

    uint64_t computed = computed_address(replay, event);
    uint64_t recorded = replay->trace->addresses.items[event->index];
    if (computed == recorded && (computed || replay->slots[event->slot].requested == 0))
        verdict->matched++;
    else if (verdict->matched == verdict->allocs)
        verdict->first_mismatch = (struct mismatch){replay->position, event->index, computed};
    verdict->allocs++;
    return ALLOCSIM_OK;
}

static allocsim_status verify_under(const struct trace *trace, bool oldest_segment_first,
                                    struct verdict *verdict, struct allocsim_error *error)
{
    struct comparer comparer = {.observer.after = compare, .verdict = verdict};
    struct follower follower;
    struct run_result result;

    *verdict = (struct verdict){.oldest_segment_first = oldest_segment_first};
    TRY(follower_init(&follower, trace, oldest_segment_first, error));
    observers_append(&follower.config.observers, &follower.observer);
    observers_append(&follower.config.observers, &comparer.observer);
    TRY(run_execute(&follower.config, &result, error));
    verdict->unfollowed = follower.unfollowed;
    verdict->first_unfollowed_address = follower.first_unfollowed_address;
    return ALLOCSIM_OK;
}

allocsim_status verify_recording(const struct trace *trace, struct verdict *verdict,
                                 struct allocsim_error *error)
{
    struct verdict by_age;

    *verdict = (struct verdict){0};
    if (trace->addresses.count == 0)
        return ALLOCSIM_OK;
    TRY(verify_under(trace, false, verdict, error));
    /* The ages of the segments from before a history are unknown. */
    if (!trace->summary.complete)
        return ALLOCSIM_OK;
    TRY(verify_under(trace, true, &by_age, error));
    if (by_age.matched > verdict->matched)
        *verdict = by_age;
    else
        verdict->both_rules_fit = verdict_holds(&by_age);
    return ALLOCSIM_OK;
}
