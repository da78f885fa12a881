/*
 * How much a result owes to the driver's addresses.
 *
 * `caching` breaks ties by address, and real addresses differ from run to run. The simulated
 * device models their usual order; replays with scattered addresses show what else can happen.
 */
#ifndef SIM_ADDRESS_ORDERS_H
#define SIM_ADDRESS_ORDERS_H

#include "base/error.h"

enum {
    ADDRESS_ORDERS = 8 /* the modelled one among them */
};

struct address_orders {
    uint64_t tried; /* 0 or ADDRESS_ORDERS */
    uint64_t failing;
    uint64_t least_reserved, most_reserved; /* peaks */
};

struct run_config;
struct run_result;

/* For a snapshot of moderate length under `caching`, on the simulated device. */
bool address_orders_are_due(const struct run_config *config);

/* `modelled` is the result of `config` itself. */
allocsim_status address_orders_try(const struct run_config *config,
                                   const struct run_result *modelled, struct address_orders *orders,
                                   struct allocsim_error *error);

#endif
