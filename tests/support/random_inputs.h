/* A fuzz target as a property test. Link the test with that one target. */
#ifndef TESTS_SUPPORT_RANDOM_INPUTS_H
#define TESTS_SUPPORT_RANDOM_INPUTS_H

#include "base/random.h"
#include "fuzz/targets/target.h"
#include "tests/support/testing.h"

static inline void assert_target_holds(uint64_t rounds)
{
    for (uint64_t seed = 0; seed < rounds; seed++) {
        struct allocsim_error error = {""};
        struct random random = {seed};
        uint8_t bytes[512];
        struct choices input = {bytes, random_below(&random, sizeof bytes)};

        for (size_t i = 0; i < input.left; i++)
            bytes[i] = (uint8_t)random_next(&random);
        assert_ok(error_context(&error, fuzz_target(&input, &error), "seed %u", (unsigned)seed),
                  &error);
    }
}

#endif
