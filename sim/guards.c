#include "sim/guards.h"

#include "sim/devices/open.h"

static void prepend(struct observer **list, struct observer *observer)
{
    observer->next = *list;
    *list = observer;
}

void guards_prepend(struct guards *guards, const struct run_config *config, struct observer **list)
{
    bool real = device_is_real(&config->device);

    if (trace_has_buffers(&config->workload->trace)) {
        copier_init(&guards->copier, real && config->check);
        prepend(list, &guards->copier.observer);
    }
    if (real && config->check) {
        data_check_init(&guards->data_check);
        prepend(list, &guards->data_check.observer);
    }
    if (real) {
        binder_init(&guards->binder);
        prepend(list, &guards->binder.observer);
    }
    if (config->check && policy_has_placements(config->policy)) {
        checker_init(&guards->checker, config->thorough);
        prepend(list, &guards->checker.observer);
    }
}
