#include "sim/devices/open.h"

#include "base/size.h"
#include "sim/devices/simulated.h"

static const struct {
    const char *name;
    allocsim_status (*open)(const struct device_config *config, struct driver **driver,
                            struct allocsim_error *error);
} drivers[] = {
    {"sim", simulated_open},
};

bool device_is_real(const struct device_config *config)
{
    return config->name && !text_is(text_of(config->name), "sim");
}

allocsim_status device_open(const struct device_config *config, struct device **device,
                            struct allocsim_error *error)
{
    struct text name = text_of(config->name ? config->name : "sim");
    struct driver *driver;

    for (size_t i = 0; i < COUNT_OF(drivers); i++) {
        if (text_is(name, drivers[i].name)) {
            TRY(drivers[i].open(config, &driver, error));
            return device_create(driver, config, device, error);
        }
    }
    error_set(error, "unknown device '%.*s'; the devices are", TEXT_SHOWN(name));
    for (size_t i = 0; i < COUNT_OF(drivers); i++)
        error_append(error, "%s %s", i ? "," : "", drivers[i].name);
    return ALLOCSIM_INVALID;
}
