#include "sim/devices/device.h"

#include <time.h>

#include "base/clock.h"
#include "base/size.h"
#include "base/workers.h"
#include "sim/devices/cuda/open.h"
#include "sim/devices/driver.h"

static const struct named_driver {
    const char *name;
    allocsim_status (*open)(const struct device_config *config, struct driver **driver,
                            struct allocsim_error *error);
    const struct allocsim_policy *own_pool;
} drivers[] = {
    {"sim", simulated_open, NULL},
    {"cuda", cuda_open, &cuda_async_policy},
    {"vulkan", vulkan_open, NULL},
};

const char *device_name(const struct device_config *config)
{
    return device_is_real(config) ? config->name : "sim";
}

bool device_is_real(const struct device_config *config)
{
    return config->name && !text_is(text_of(config->name), "sim");
}

static allocsim_status find_driver(const struct device_config *config,
                                   const struct named_driver **found, struct allocsim_error *error)
{
    struct text name = text_of(device_name(config));

    for (*found = drivers; *found < drivers + COUNT_OF(drivers); ++*found)
        if (text_is(name, (*found)->name))
            return ALLOCSIM_OK;
    error_set(error, "unknown device '%.*s'; the devices are", TEXT_SHOWN(name));
    for (size_t i = 0; i < COUNT_OF(drivers); i++)
        error_append(error, "%s %s", i ? "," : "", drivers[i].name);
    return ALLOCSIM_INVALID;
}

allocsim_status device_settle_name(struct device_config *config, struct allocsim_error *error)
{
    const struct named_driver *found;

    TRY(find_driver(config, &found, error));
    config->name = found->name;
    return ALLOCSIM_OK;
}

const struct allocsim_policy *device_own_pool(const struct device_config *config)
{
    const struct named_driver *found;
    struct allocsim_error ignored;

    return find_driver(config, &found, &ignored) == ALLOCSIM_OK ? found->own_pool : NULL;
}

const struct allocsim_policy *device_pool_at(size_t index)
{
    for (size_t i = 0; i < COUNT_OF(drivers); i++)
        if (drivers[i].own_pool && index-- == 0)
            return drivers[i].own_pool;
    return NULL;
}

allocsim_status device_open(const struct device_config *config, struct device **device,
                            struct allocsim_error *error)
{
    const struct named_driver *found;
    struct driver *driver;

    TRY(find_driver(config, &found, error));
    TRY(found->open(config, &driver, error));
    return device_create(driver, config, device, error);
}

void device_let_wipe(uint64_t bytes)
{
    enum {
        BYTES_PER_NS = 200 /* half the pace of an H100 */
    };
    uint64_t end_ns = clock_ns() + bytes / BYTES_PER_NS;

    /* After a sleep, the CPU is seen to be a third slower for several milliseconds. */
    while (clock_ns() < end_ns)
        continue;
}

static allocsim_status read_card(void *config, struct job *job)
{
    struct device *device;

    TRY(device_open(config, &device, &job->error));
    fputs(device->driver->model, job->output);
    device_close(device);
    return ALLOCSIM_OK;
}

static allocsim_status take_card(void *context, const struct job *job, struct allocsim_error *error)
{
    struct device_config *config = context;

    *error = job->error;
    if (job->written.length)
        snprintf(config->card, sizeof config->card, "%.*s", (int)job->written.length,
                 job->written.start);
    return job->status;
}

allocsim_status device_probe(struct device_config *config, struct allocsim_error *error)
{
    const struct workers one = {
        .job_count = 1, .context = config, .work = read_card, .done = take_card};
    allocsim_status status = device_is_real(config) ? workers_run(&one, error) : ALLOCSIM_OK;

    /* No policy has run, so a crash here is the driver's. */
    return status == ALLOCSIM_BROKEN_RULE ? ALLOCSIM_SYSTEM_ERROR : status;
}
