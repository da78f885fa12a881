/* The driver for Vulkan 1.2 devices. It binds buffers, and cannot map pages. */
#ifndef SIM_DEVICES_VULKAN_OPEN_H
#define SIM_DEVICES_VULKAN_OPEN_H

#include "sim/devices/device.h"

/* `config->gpu` counts physical devices in the loader's order. */
allocsim_status vulkan_open(const struct device_config *config, struct driver **driver,
                            struct allocsim_error *error);

#endif
