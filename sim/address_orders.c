#include "sim/address_orders.h"

#include "allocators/registry.h"
#include "base/size.h"
#include "sim/devices/open.h"
#include "sim/run.h"

bool address_orders_are_due(const struct run_config *config)
{
    const size_t most_events = 5 * (size_t)1000 * 1000;

    return config->policy->table.create == caching_policy.create &&
           !device_is_real(&config->device) && config->workload->source->settings &&
           config->workload->trace.events.count <= most_events;
}

static void count_order(struct address_orders *orders, const struct run_result *result)
{
    orders->tried++;
    orders->failing += result->replay.failures > 0;
    orders->least_reserved = size_min(orders->least_reserved, result->device.peak_reserved);
    orders->most_reserved = size_max(orders->most_reserved, result->device.peak_reserved);
}

allocsim_status address_orders_try(const struct run_config *config,
                                   const struct run_result *modelled, struct address_orders *orders,
                                   struct allocsim_error *error)
{
    struct run_config scattered = {.workload = config->workload,
                                   .policy = config->policy,
                                   .device = config->device,
                                   .stop_at_failure = config->stop_at_failure,
                                   .progress = config->progress};
    struct run_result result;

    *orders = (struct address_orders){.least_reserved = UINT64_MAX};
    count_order(orders, modelled);
    while (orders->tried < ADDRESS_ORDERS) {
        scattered.device.address_seed = orders->tried;
        TRY(run_execute(&scattered, &result, error));
        count_order(orders, &result);
    }
    return ALLOCSIM_OK;
}
