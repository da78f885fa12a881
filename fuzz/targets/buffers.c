/* Traces of virtual buffers: held to the models, and replayed under the checker with a refusal. */
#include <stdlib.h>

#include "fuzz/models/buffers.h"
#include "fuzz/models/ordering.h"
#include "fuzz/targets/target.h"
#include "sim/buffers/ordering.h"
#include "sim/run.h"
#include "traces/builder.h"

enum {
    BUFFERS_AT_ONCE = 2
};

static const unsigned CELLS[BOX_DIMENSIONS][BOX_DIMENSIONS] = {
    {GRID_MOST_SLABS, 1, 1}, {8, 8, 1}, {4, 4, 4}};

struct trial {
    struct choices *input;
    int dimensions;
    const unsigned *cells; /* along each dimension */
    struct grid grid;
    uint32_t buffers[BUFFERS_AT_ONCE];
    struct trace trace;
    struct workload workload;
    uint32_t *starts;
};

static struct box box_between(const struct trial *trial, const unsigned begin[],
                              const unsigned end[])
{
    struct box box;

    for (int d = 0; d < BOX_DIMENSIONS; d++) {
        box.begin[d] = trial->grid.cuts[d][begin[d]];
        box.end[d] = trial->grid.cuts[d][end[d]];
    }
    return box;
}

/* Cells of uneven size, since the index sorts boxes by the powers of two of their extents. */
static void choose_grid(struct trial *trial)
{
    struct grid *grid = &trial->grid;

    trial->dimensions = (int)choose_between(trial->input, 1, BOX_DIMENSIONS);
    trial->cells = CELLS[trial->dimensions - 1];
    for (int d = 0; d < BOX_DIMENSIONS; d++) {
        uint64_t unevenness = d < trial->dimensions ? choose_byte(trial->input) : 0;

        for (unsigned i = 0; i < trial->cells[d]; i++)
            grid->cuts[d][i + 1] = grid->cuts[d][i] + 1 + (unevenness * (i + 1)) % 61;
    }
    for (unsigned cell = 0; cell < trial->cells[0] * trial->cells[1] * trial->cells[2]; cell++) {
        grid->volumes[cell] = 1;
        for (unsigned d = 0, rest = cell; d < BOX_DIMENSIONS; rest /= trial->cells[d++]) {
            unsigned slab = rest % trial->cells[d];

            grid->slabs[d][slab] |= UINT64_C(1) << cell;
            grid->volumes[cell] *= grid->cuts[d][slab + 1] - grid->cuts[d][slab];
        }
    }
}

/* Mostly small, so that many boxes lie side by side before one swallows them. */
static struct box choose_box(struct trial *trial)
{
    static const unsigned lengths[] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 3, 5, GRID_MOST_SLABS,
                                       0};
    unsigned begin[BOX_DIMENSIONS] = {0}, end[BOX_DIMENSIONS] = {1, 1, 1};

    for (int d = 0; d < trial->dimensions; d++) {
        uint64_t choice = choose_below(trial->input, trial->cells[d] * COUNT_OF(lengths));

        begin[d] = (unsigned)(choice % trial->cells[d]);
        end[d] = (unsigned)size_min(begin[d] + lengths[choice / trial->cells[d]], trial->cells[d]);
    }
    return box_between(trial, begin, end);
}

static allocsim_status add_buffer(struct trial *trial, unsigned id)
{
    struct virtual_buffer buffer = {id, choose_between(trial->input, 1, 12),
                                    box_between(trial, (unsigned[]){0, 0, 0}, trial->cells),
                                    trial->dimensions};

    return trace_add_buffer(&trial->trace, &buffer, &trial->buffers[id]);
}

static allocsim_status add_task(struct trial *trial, enum event_kind kind, uint32_t buffer)
{
    TRY(trace_add_task(&trial->trace, kind, buffer));
    for (uint64_t left = choose_between(trial->input, 1, MODEL_MOST_TASK_BOXES); left; left--) {
        uint64_t mode = kind == EVENT_EXPECT
                            ? ACCESS_READ
                            : choose_between(trial->input, ACCESS_READ, ACCESS_READWRITE);
        struct box box = choose_box(trial);

        TRY(trace_add_box(&trial->trace, (enum access_mode)mode, &box));
    }
    return ALLOCSIM_OK;
}

static allocsim_status add_event(struct trial *trial)
{
    uint8_t choice = choose_byte(trial->input);
    unsigned id = choice % 4 == 3, what = choice / 4;

    if (what < 36)
        return add_task(trial, what < 32 ? EVENT_ACCESS : EVENT_EXPECT, trial->buffers[id]);
    if (what < 62 || trial->trace.buffers.declared.count == MODEL_MOST_BUFFERS)
        return trace_add_mark(&trial->trace, what < 58 ? EVENT_STEP : EVENT_SYNC);
    TRY(trace_add_buffer_free(&trial->trace, trial->buffers[id]));
    return add_buffer(trial, id);
}

static allocsim_status choose_trace(struct trial *trial, struct allocsim_error *error)
{
    trial->trace.buffers.lookahead = (unsigned)choose_below(trial->input, LOOKAHEAD_INFINITE + 1);
    choose_grid(trial);
    for (unsigned id = 0; id < BUFFERS_AT_ONCE; id++)
        TRY(add_buffer(trial, id));
    while (trial->input->left && trial->trace.events.count + 1 < MODEL_MOST_EVENTS)
        TRY(add_event(trial));
    return trace_finish(&trial->trace, error);
}

/* Backings and copies come before the task that needs them, so this walks backwards. */
static allocsim_status check_operations(const struct trial *trial,
                                        const struct buffer_outcome *expected,
                                        struct allocsim_error *error)
{
    const struct lowered *lowered = &trial->workload.lowered;
    uint64_t backing_marks = 0, copy_marks = 0;
    uint32_t task = 0;

    for (size_t i = lowered->operations.count; i-- > 0;) {
        const struct operation *operation = &lowered->operations.items[i];

        if (operation->kind == OPERATION_TASK) {
            task = operation->subject;
        } else if (operation->kind == OPERATION_ALLOC) {
            backing_marks += backing_mark(
                task, cells_of(&trial->grid, &lowered->backings.items[operation->subject].box));
        } else if (operation->kind == OPERATION_COPY) {
            const struct resize_copy *copy = &lowered->copies.items[operation->subject];

            EXPECT(box_contains(&lowered->backings.items[copy->from].box, &copy->box), error);
            EXPECT(box_contains(&lowered->backings.items[copy->to].box, &copy->box), error);
            copy_marks += copy_mark(task, cells_of(&trial->grid, &copy->box));
        }
    }
    EXPECT(backing_marks == expected->backing_marks, error);
    EXPECT(copy_marks == expected->copy_marks, error);
    EXPECT(lowered->often_allocated.count == expected->warnings, error);
    return ALLOCSIM_OK;
}

static allocsim_status check_ordering(struct trial *trial, struct allocsim_error *error)
{
    const struct lowered *lowered = &trial->workload.lowered;
    struct ordering ordering;

    trial->starts = calloc(lowered->operations.count + 1, sizeof *trial->starts);
    if (!trial->starts)
        return ALLOCSIM_NO_HOST_MEMORY;
    TRY(ordering_find(&trial->trace.buffers, lowered, &ordering, trial->starts));
    return model_check_ordering(&trial->trace.buffers, lowered, &trial->grid, trial->starts, error);
}

static allocsim_status check_replay(const struct trial *trial, uint64_t refused_call,
                                    const struct buffer_outcome *expected,
                                    struct allocsim_error *error)
{
    struct policy policy;
    struct run_result result;
    const struct buffer_totals *totals = &result.replay.buffers;
    struct run_config config = {
        .workload = &trial->workload,
        .policy = &policy,
        .device = {.refused_calls = &refused_call, .refused_call_count = refused_call > 0},
        .check = true,
    };

    TRY(policy_parse(&policy, "direct", error));
    TRY(run_execute(&config, &result, error));
    EXPECT(result.replay.requested == 0, error);
    if (refused_call && refused_call <= expected->backings) {
        EXPECT(result.replay.failures == 1 && totals->backings < expected->backings, error);
        return ALLOCSIM_OK;
    }
    EXPECT(totals->backings == expected->backings, error);
    EXPECT(totals->bytes_allocated == expected->bytes_allocated, error);
    EXPECT(totals->bytes_copied == expected->bytes_copied, error);
    EXPECT(result.replay.peak_requested == expected->peak_bytes, error);
    return ALLOCSIM_OK;
}

static allocsim_status run_trial(struct trial *trial, struct allocsim_error *error)
{
    uint64_t refused_call = choose_below(trial->input, 128);

    TRY(choose_trace(trial, error));
    TRY(workload_prepare(&trial->workload, &trial->trace, error));

    struct buffer_outcome expected = model_buffers(&trial->trace, &trial->grid);
    TRY(check_operations(trial, &expected, error));
    TRY(check_ordering(trial, error));
    return check_replay(trial, refused_call, &expected, error);
}

allocsim_status fuzz_target(struct choices *input, struct allocsim_error *error)
{
    struct trial trial = {.input = input};
    allocsim_status status = run_trial(&trial, error);

    free(trial.starts);
    workload_free(&trial.workload);
    trace_free(&trial.trace);
    return status;
}
