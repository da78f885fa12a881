/* Opening a device by its name. */
#ifndef SIM_DEVICES_OPEN_H
#define SIM_DEVICES_OPEN_H

#include "sim/devices/device.h"

/* A real device does not survive fork: open it in the process that uses it. */
allocsim_status device_open(const struct device_config *config, struct device **device,
                            struct allocsim_error *error);

/* Gives the name its one spelling, or fails if no driver has it. */
allocsim_status device_settle_name(struct device_config *config, struct allocsim_error *error);

/* Opens a real device in a child process, so that a missing one is reported once, and early. */
allocsim_status device_probe(const struct device_config *config, struct allocsim_error *error);

const char *device_name(const struct device_config *config);
/* False for the simulated device. Opens nothing. */
bool device_is_real(const struct device_config *config);

/* Pauses while a real driver wipes `bytes` that were freed, lest a later request wait for that. */
void device_let_wipe(uint64_t bytes);

#endif
