/* Measuring a real device, through the same calls and the same clock as a run. */
#ifndef SIM_DEVICES_CALIBRATE_H
#define SIM_DEVICES_CALIBRATE_H

#include "sim/devices/device.h"
#include "sim/devices/profile.h"

/* Takes some seconds and half of the device's memory. It forks, so open no real device before. */
allocsim_status calibrate(const struct device_config *config, struct profile *profile,
                          struct allocsim_error *error);

#endif
