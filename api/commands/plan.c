#include "analysis/plan/plan.h"
#include "api/command.h"
#include "base/clock.h"
#include "base/files.h"

static allocsim_status check_outputs(const struct call *call, const struct plan_order *order,
                                     struct allocsim_error *error)
{
    if (order->output)
        TRY(output_spare_input(order->output, order->input.path, error));
    if (order->output && order->plot && outputs_collide(order->output, order->plot))
        return FAIL(error, ALLOCSIM_INVALID, "-o and --plot name the same file");
    if (order->plot) {
        TRY(output_spare_input(order->plot, order->input.path, error));
        TRY(packing_plot_check(order->plot, error));
    }
    TRY(call_check_output(call, order->output, FILE_BUFFERS, error));
    return call_check_output(call, order->plot, FILE_PICTURE, error);
}

static allocsim_status run(struct call *call, struct allocsim_error *error)
{
    struct plan_order order = {.capacity = PLAN_MINIMISE, .time_limit_ns = 10 * NS_PER_SECOND};
    struct flags flags = {0};

    FLAG(&flags, .name = "capacity", .value_name = "SIZE", .size = &order.capacity,
         .has_any_unit = true,
         .help = "stop at the first plan that fits in this (default: the lowest plan)");
    FLAG(&flags, .name = "time-limit", .value_name = "SECONDS",
         .seconds_as_ns = &order.time_limit_ns,
         .help = "settle for the best plan so far after this long (default: 10)");
    FLAG(&flags, .name = "output", .letter = 'o', .value_name = "CSV", .text = &order.output,
         .help = "write the buffers with their offsets; - for standard output");
    FLAG(&flags, .name = "plot", .value_name = "FILE", .text = &order.plot,
         .help = "draw the packing, as .svg or .png");
    FLAG(&flags, .name = "jobs", .letter = 'j', .value_name = "N", .integer = &order.jobs,
         .help = "threads; with 1 the search repeats exactly (default: one on each core)");
    flags_add_force(&flags, call);
    flags_add_input(&flags, &order.input.options);
    TRY(flags_parse(&flags, call, 1, 1, error));
    order.input.path = call->operands.items[0];
    TRY(check_outputs(call, &order, error));
    return plan_answer(&order, &call->answer, error);
}

const struct command plan_command = {
    .name = "plan",
    .operands = "FILE",
    .summary = "Pack the buffers of a MiniMalloc CSV or a trace as low as they go",
    .example = "plan buffers.csv --capacity 1MiB -o offsets.csv",
    .run = run,
};
