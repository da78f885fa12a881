/* Carrying out a copy plan on a device. */
#ifndef SIM_COPY_TRANSFER_H
#define SIM_COPY_TRANSFER_H

#include "sim/copy/plan.h"

struct transfer {
    struct driver *driver;
    const struct driver_memory *to, *from; /* they hold the plan's bases */
};

/*
 * Runs the plan after all earlier work, waits for it, and adds its time to `ns`. That is measured
 * or modelled, and no part of the driver's own count. A failure leaves its message in the driver.
 */
allocsim_status transfer_run(const struct transfer *transfer, const struct copy_plan *plan,
                             double *ns);

#endif
