#include "sim/copy/transfer.h"

#include "base/clock.h"

struct journey {
    const struct transfer *transfer;
    const struct copy_plan *plan;
};

static allocsim_status queue_shape(void *context, const struct copy_shape *shape)
{
    const struct journey *journey = context;
    const struct transfer *transfer = journey->transfer;
    struct copy_shape placed = *shape;

    placed.to_offset += journey->plan->to_base - transfer->to->address;
    placed.from_offset += journey->plan->from_base - transfer->from->address;
    return transfer->driver->ops->copy(transfer->driver, transfer->to, transfer->from, &placed, 0);
}

allocsim_status transfer_run(const struct transfer *transfer, const struct copy_plan *plan,
                             double *ns)
{
    struct driver *driver = transfer->driver;
    struct journey journey = {transfer, plan};

    if (!driver->real) {
        double before = driver->modelled_ns;
        allocsim_status status = copy_plan_run(plan, queue_shape, &journey);

        *ns += driver->modelled_ns - before;
        driver->modelled_ns = before;
        return status;
    }
    TRY(driver->ops->synchronize(driver));

    uint64_t start = clock_ns();
    TRY(copy_plan_run(plan, queue_shape, &journey));
    TRY(driver->ops->synchronize(driver));
    *ns += (double)(clock_ns() - start);
    return ALLOCSIM_OK;
}
