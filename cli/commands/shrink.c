#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "api/command.h"
#include "base/clock.h"
#include "base/files.h"
#include "cli/cli.h"
#include "cli/fuzzing/finding.h"
#include "fuzz/harness/faults.h"
#include "fuzz/harness/shrink.h"
#include "sim/devices/device.h"

#define DEFAULT_PATIENCE_NS (3 * NS_PER_SECOND)

enum {
    SHORT_ENOUGH = 20
};

struct order {
    struct run_flags run;
    struct read_options reading;
    const char *input, *output;
    uint64_t time_ns;
    struct call *call;

    struct subject subject;
    struct scenario scenario;
    struct outcome outcome;
};

static allocsim_status prepare(struct order *order, struct allocsim_error *error)
{
    if (order->run.policies.count != 1)
        return FAIL(error, ALLOCSIM_INVALID, "give the one policy that fails, with -p");
    TRY(run_flags_finish(&order->run, error));
    TRY(policy_parse_within(&order->subject.policy, order->run.policies.items[0],
                            order->run.patience_ns, error));
    TRY(output_spare_input(order->output, order->input, error));
    TRY(run_flags_spare_inputs(&order->run, order->output, error));
    TRY(call_check_output(order->call, order->output, FILE_TEXT_TRACE, error));
    order->subject.check = order->run.config.check;
    order->subject.stop_at_failure = order->run.config.stop_at_failure;
    order->scenario.device = order->run.config.device;
    return finding_load(&(struct input){order->input, order->reading}, &order->call->answer,
                        &order->scenario, error);
}

/* With the flags as given, so that they show the result too; failing that, under the checker. */
static allocsim_status see_it_fail(struct order *order, struct judge *judge,
                                   struct allocsim_error *error)
{
    TRY(judge_scenario(judge, &order->scenario, &order->outcome, error));
    if (!order->outcome.rule && !order->subject.check) {
        order->subject.check = true;
        TRY(judge_scenario(judge, &order->scenario, &order->outcome, error));
    }
    if (order->outcome.rule)
        return ALLOCSIM_OK;
    if (!order->outcome.ran)
        return FAIL(error, ALLOCSIM_INVALID, "%s: %s", order->input,
                    error_text(&order->outcome.error, ALLOCSIM_REFUSED));
    return FAIL(error, ALLOCSIM_INVALID, "%s: nothing to shrink: %s breaks no rule on it%s",
                order->input, order->run.policies.items[0],
                order->outcome.failures ? "; --must-fit makes a refusal count" : "");
}

/* Or any refusal would shrink to one request that is larger than the device. */
static bool is_refused_for_no_more(const struct scenario *scenario, const struct outcome *outcome,
                                   const void *first_peak)
{
    (void)scenario;
    return outcome->rule == RULE_MUST_FIT && outcome->peak_wanted <= *(const uint64_t *)first_peak;
}

static allocsim_status cut_down(struct order *order, struct judge *judge, uint64_t deadline_ns,
                                struct allocsim_error *error)
{
    struct shrinking shrinking = {.judge = judge,
                                  .scenario = &order->scenario,
                                  .outcome = &order->outcome,
                                  .deadline_ns = deadline_ns,
                                  .keep_device = true,
                                  .monitor = &order->call->answer.monitor};
    const struct device_config *device = &order->scenario.device;
    const uint64_t first_peak = order->outcome.peak_wanted;

    if (order->outcome.rule == RULE_MUST_FIT) {
        shrinking.suits = is_refused_for_no_more;
        shrinking.context = &first_peak;
    }

    /* A late call can keep its number only if as many calls come before it. */
    if (device->refused_call_count &&
        device->refused_calls[device->refused_call_count - 1] > SHORT_ENOUGH / 2 &&
        order->scenario.steps.count > SHORT_ENOUGH)
        faults_anchor(&order->scenario, &order->outcome);
    monitor_expect_cancel(shrinking.monitor, CANCEL_GIVES_BEST_SO_FAR);
    TRY(shrink(&shrinking, error));
    if (shrinking.out_of_time)
        answer_say(&order->call->answer, PART_NOTE,
                   console_signal() ? "interrupted; this is the shortest so far"
                                    : "the time is up; a longer --time may shrink it further");
    return ALLOCSIM_OK;
}

static void spell_command(const struct order *order, struct command_line *line)
{
    const struct device_config *device = &order->scenario.device;

    command_line_add(line, order->output);
    command_line_add(line, "-p");
    command_line_add(line, order->run.policies.items[0]);
    if (device_is_real(device))
        fprintf(line->file, " --device %s --gpu %" PRIu64, device->name, device->gpu);
    if (order->run.profile_path) {
        command_line_add(line, "--profile");
        command_line_add(line, order->run.profile_path);
    }
    command_line_add_device(line, &order->scenario, &order->outcome);
    fprintf(line->file, "%s%s%s", order->subject.check ? " --check" : "",
            order->subject.must_fit ? " --must-fit" : "",
            order->subject.stop_at_failure ? " --stop-at-failure" : "");
    if (order->outcome.rule == RULE_HANG)
        fprintf(line->file, " --timeout %g",
                (double)order->run.patience_ns / (double)NS_PER_SECOND);
}

static allocsim_status report(const struct order *order, size_t events_before, uint64_t trials,
                              struct allocsim_error *error)
{
    const struct named_value values[] = {
        {"policy", value_text(order->run.policies.items[0])},
        {"events_before", value_count(events_before)},
        {"trials", value_count(trials)},
        {"rule", value_text(rule_name(order->outcome.rule))},
    };
    struct command_line line;

    TRY(command_line_open(&line, "replay"));
    spell_command(order, &line);

    allocsim_status status = command_line_close(&line);
    struct finding finding = {&order->scenario, order->outcome.error.message, order->output,
                              line.text};
    if (status == ALLOCSIM_OK)
        status = finding_deliver(&finding, values, COUNT_OF(values), &order->call->answer, error);
    free(line.text);
    return status;
}

static allocsim_status shrink_trace(struct order *order, struct allocsim_error *error)
{
    uint64_t deadline_ns = clock_ns() + order->time_ns;

    TRY(prepare(order, error));

    struct judge judge = {.subject = &order->subject, .patience_ns = order->run.patience_ns};
    size_t events_before = order->scenario.steps.count;
    TRY(see_it_fail(order, &judge, error));
    TRY(cut_down(order, &judge, deadline_ns, error));
    return report(order, events_before, judge.trials, error);
}

static allocsim_status run(struct call *call, struct allocsim_error *error)
{
    struct order order = {.call = call, .output = "shrunk.trace", .time_ns = 50 * NS_PER_SECOND};
    struct flags flags = {0};

    run_flags_add(&flags, &order.run);
    order.run.patience_ns = DEFAULT_PATIENCE_NS;
    flags_find(&flags, "timeout")->help = "an event that takes so long is a hang (default 3)";
    FLAG(&flags, .name = "must-fit", .on = &order.subject.must_fit,
         .help = "a refused request is a failure too");
    FLAG(&flags, .name = "output", .letter = 'o', .value_name = "FILE", .text = &order.output,
         .help = "where to write the result (default shrunk.trace)");
    FLAG(&flags, .name = "time", .value_name = "SECONDS", .seconds_as_ns = &order.time_ns,
         .help = "settle for the best so far after this long, or at Ctrl-C (default 50)");
    flags_add_force(&flags, call);
    flags_add_input(&flags, &order.reading);
    TRY(flags_parse(&flags, call, 1, 1, error));
    order.input = call->operands.items[0];

    allocsim_status status = shrink_trace(&order, error);
    scenario_free(&order.scenario);
    return status;
}

const struct command shrink_command = {
    .name = "shrink",
    .operands = "TRACE",
    .summary = "Cut a trace on which a policy fails down to a few events",
    .example = "shrink long.trace -p ./mine.so --check -o short.trace",
    .run = run,
};
