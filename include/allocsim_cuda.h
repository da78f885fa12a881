/*
 * Makes a plug-in of an allocator that deals in pointers and calls CUDA itself, in C or C++.
 *
 * Link with -lallocsim-cuda in place of -lcudart and -lcuda. That library simulates CUDA on the
 * run's device, so addresses are not real and must not be touched. docs/runtime.md has examples.
 */
#ifndef ALLOCSIM_CUDA_H
#define ALLOCSIM_CUDA_H

#include "allocsim.h"

#ifdef __cplusplus
#include <exception>
#include <new>
#include <stdio.h>
extern "C" {
#endif

struct CUstream_st; /* a pointer to it is a cudaStream_t */

/*
 * `allocate` and `free` are needed; the rest may be NULL. It may gain members at the end.
 *
 * NULL or std::bad_alloc from `create` or `allocate` is a refusal. Any other exception from
 * `create` turns down the options, unless CUDA has refused it memory. From the rest, it breaks the
 * rule `exception`.
 */
struct allocsim_adapter {
    /* ALLOCSIM_ADAPTER sets these three. */
    uint32_t size;
    uint32_t traits;
    allocsim_status (*guard)(void (*call)(void *), void *context, struct allocsim_error *error);

    /* Its result is `self`. An allocator without it is global: declare ALLOCSIM_ONE_INSTANCE. */
    void *(*create)(const struct allocsim_value *options);
    /* Every block has been freed by then. */
    void (*destroy)(void *self);
    void *(*allocate)(void *self, size_t size, struct CUstream_st *stream);
    /* `stream` may differ from the one that the block was allocated on. */
    void (*free)(void *self, void *pointer, size_t size, struct CUstream_st *stream);
    void (*trim)(void *self);
    /* Whatever else it can be told to do, chosen by `argument`; see struct allocsim_operation. */
    void (*operate)(void *self, uint64_t argument);
    /* `free` then gets the stream of the request, which has waited for any other that was used. */
    bool frees_on_own_stream;
};

/*
 * Defines allocsim_plugin. `alignment` is what every pointer has. Members of the adapter follow:
 *
 *     ALLOCSIM_ADAPTER("mine", NULL, ALLOCSIM_ONE_INSTANCE, 256, .allocate = get, .free = put);
 */
#define ALLOCSIM_ADAPTER(name_, options_, traits_, alignment_, ...)                              \
    static const struct allocsim_adapter allocsim_own_adapter = {                                \
        .size = sizeof(struct allocsim_adapter),                                                 \
        .traits = (traits_),                                                                     \
        .guard = allocsim_guard,                                                                 \
        __VA_ARGS__};                                                                            \
    static allocsim_status allocsim_own_create(struct allocsim_device *device,                   \
                                               const struct allocsim_value *values, void **self, \
                                               struct allocsim_error *error)                     \
    {                                                                                            \
        return allocsim_adapter_create(&allocsim_own_adapter, device, values, self, error);      \
    }                                                                                            \
    static const struct allocsim_operation allocsim_own_operations[] = {                         \
        {"operate", allocsim_adapter_operate}, {NULL, NULL}};                                    \
    const struct allocsim_policy allocsim_plugin = {.abi_version = ALLOCSIM_ABI_VERSION,         \
                                                    .size = sizeof(struct allocsim_policy),      \
                                                    .name = (name_),                             \
                                                    .options = (options_),                       \
                                                    .traits = (traits_) | ALLOCSIM_CALLS_CUDA,   \
                                                    .max_alignment = (alignment_),               \
                                                    .create = allocsim_own_create,               \
                                                    .destroy = allocsim_adapter_destroy,         \
                                                    .alloc = allocsim_adapter_alloc,             \
                                                    .free = allocsim_adapter_free,               \
                                                    .trim = allocsim_adapter_trim,               \
                                                    .operations = allocsim_own_operations}

/* ---- What the macro uses ------------------------------------------------------------------- */

ALLOCSIM_EXPORT allocsim_status allocsim_adapter_create(const struct allocsim_adapter *adapter,
                                                        struct allocsim_device *device,
                                                        const struct allocsim_value *options,
                                                        void **self, struct allocsim_error *error);
ALLOCSIM_EXPORT void allocsim_adapter_destroy(void *self);
ALLOCSIM_EXPORT allocsim_status allocsim_adapter_alloc(void *self,
                                                       const struct allocsim_request *request,
                                                       struct allocsim_block *block);
ALLOCSIM_EXPORT allocsim_status allocsim_adapter_free(void *self,
                                                      const struct allocsim_block *block,
                                                      uint64_t stream);
ALLOCSIM_EXPORT allocsim_status allocsim_adapter_trim(void *self);
ALLOCSIM_EXPORT allocsim_status allocsim_adapter_operate(void *self, uint64_t argument);

/* In the header, since only the adapter's own compiler can catch its exceptions. */
static inline allocsim_status allocsim_guard(void (*call)(void *), void *context,
                                             struct allocsim_error *error)
{
#ifdef __cpp_exceptions
    try {
        call(context);
    } catch (const std::exception &thrown) {
        snprintf(error->message, sizeof error->message, "%s", thrown.what());
        return dynamic_cast<const std::bad_alloc *>(&thrown) ? ALLOCSIM_REFUSED
                                                             : ALLOCSIM_BROKEN_RULE;
    } catch (...) {
        snprintf(error->message, sizeof error->message, "it is no std::exception");
        return ALLOCSIM_BROKEN_RULE;
    }
#else
    (void)error;
    call(context);
#endif
    return ALLOCSIM_OK;
}

#ifdef __cplusplus
}
#endif

#endif
