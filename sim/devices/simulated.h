/* The simulated driver: modelled addresses, modelled time, and fences that are slow to pass. */
#ifndef SIM_DEVICES_SIMULATED_H
#define SIM_DEVICES_SIMULATED_H

#include "sim/devices/device.h"

enum {
    DEFAULT_FENCE_DELAY = 64
};

allocsim_status simulated_open(const struct device_config *config, struct driver **driver,
                               struct allocsim_error *error);

#endif
