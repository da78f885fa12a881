/* The policy around an allocator that deals in pointers: what allocsim_cuda.h promises. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "base/pool.h"
#include "base/text.h"
#include "sim/runtime/own_copy.h"
#include "sim/runtime/runtime.h"

struct live_block {
    struct live_block *previous, *next;
    void *pointer;
    size_t size;
    cu_stream stream;
    uint64_t stream_number; /* of its request */
};

struct instance {
    struct allocsim_adapter adapter;
    struct gpu *gpu;
    void *self;
    struct own_copy own_copy; /* of a global allocator's plug-in */
    bool is_abandoned;        /* in the middle of a call, so it cannot be called again */
    /* Under the runtime's lock, since threads may call at once. */
    struct live_block live; /* the head of a ring */
    struct pool nodes;
};

/* One call of the adapter, in the form that its guard takes. */
struct call {
    struct instance *instance;
    const struct allocsim_value *options;
    struct live_block *block;
};

static void call_create(void *context)
{
    const struct call *call = context;

    call->instance->self = call->instance->adapter.create(call->options);
}

static void call_destroy(void *context)
{
    const struct call *call = context;

    call->instance->adapter.destroy(call->instance->self);
}

static void call_allocate(void *context)
{
    const struct call *call = context;
    struct live_block *block = call->block;

    block->pointer =
        call->instance->adapter.allocate(call->instance->self, block->size, block->stream);
}

static void call_free(void *context)
{
    const struct call *call = context;
    const struct live_block *block = call->block;

    call->instance->adapter.free(call->instance->self, block->pointer, block->size, block->stream);
}

static void call_trim(void *context)
{
    const struct call *call = context;

    call->instance->adapter.trim(call->instance->self);
}

/* The argument travels as the size of a block. */
static void call_operate(void *context)
{
    const struct call *call = context;

    call->instance->adapter.operate(call->instance->self, call->block->size);
}

static allocsim_status call_guarded(void (*function)(void *), struct call *call,
                                    struct allocsim_error *thrown)
{
    struct instance *instance = call->instance;
    jmp_buf here;

    if (instance->is_abandoned)
        return ALLOCSIM_UNSUPPORTED;
    if (setjmp(here)) {
        way_out = NULL;
        call->instance->is_abandoned = true;
        return ALLOCSIM_UNSUPPORTED;
    }
    way_out = &here;

    allocsim_status status = instance->adapter.guard(function, call, thrown);
    way_out = NULL;
    return status;
}

static allocsim_status visit(struct instance *instance, void (*function)(void *),
                             struct live_block *block)
{
    struct gpu *gpu = instance->gpu;
    struct allocsim_error thrown;

    gpu_enter(gpu);

    allocsim_status status = call_guarded(function, &(struct call){instance, NULL, block}, &thrown);
    if (status == ALLOCSIM_OK || status == ALLOCSIM_UNSUPPORTED ||
        (status == ALLOCSIM_REFUSED && function == call_allocate))
        return status;
    text_make_printable(thrown.message);
    gpu->inside->fail(gpu->device, ALLOCSIM_BROKEN_RULE, "exception", thrown.message);
    return ALLOCSIM_BROKEN_RULE;
}

/* A real driver that was loaded first would get the allocator's calls through dlopen. */
static allocsim_status check_driver_is_ours(struct allocsim_error *error)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    bool is_ours = !driver || dlsym(driver, "allocsim_adapter_create");

    if (driver)
        dlclose(driver);
    return is_ours ? ALLOCSIM_OK
                   : FAIL(error, ALLOCSIM_UNSUPPORTED,
                          "it runs on the simulated CUDA runtime, but a real driver is loaded");
}

static void close_instance(struct instance *instance)
{
    own_copy_close(&instance->own_copy);
    if (instance->gpu)
        gpu_close(instance->gpu,
                  instance->adapter.traits & ALLOCSIM_ONE_INSTANCE && !instance->adapter.destroy);
    pool_free(&instance->nodes);
    free(instance);
}

static allocsim_status start(struct instance *instance, const struct allocsim_adapter *adapter,
                             struct allocsim_device *device, const struct allocsim_value *options,
                             struct allocsim_error *error)
{
    if (!adapter->allocate || !adapter->free)
        return FAIL(error, ALLOCSIM_INVALID, "its adapter needs allocate and free");
    if (!adapter->create && !(adapter->traits & ALLOCSIM_ONE_INSTANCE))
        return FAIL(error, ALLOCSIM_INVALID,
                    "an adapter without create must declare ALLOCSIM_ONE_INSTANCE");
    TRY(check_driver_is_ours(error));
    TRY(gpu_open(device, &instance->gpu, error));
    if (adapter->traits & ALLOCSIM_ONE_INSTANCE)
        TRY(own_copy_load(&instance->own_copy, &adapter, error));
    if (runtime.early_call && !instance->own_copy.library)
        return FAIL(error, ALLOCSIM_INVALID,
                    "it calls %s as it is loaded, before there is a GPU; construct it in the "
                    "adapter's create",
                    runtime.early_call);
    memcpy(&instance->adapter, adapter, size_min(adapter->size, sizeof *adapter));
    if (!adapter->create)
        return ALLOCSIM_OK;

    allocsim_status status =
        call_guarded(call_create, &(struct call){instance, options, NULL}, error);
    if (status == ALLOCSIM_UNSUPPORTED)
        return status;
    text_make_printable(error->message);
    if (status == ALLOCSIM_BROKEN_RULE && !instance->gpu->has_refused)
        return error_context(error, ALLOCSIM_INVALID, "create threw");
    return instance->self ? ALLOCSIM_OK : ALLOCSIM_REFUSED;
}

allocsim_status allocsim_adapter_create(const struct allocsim_adapter *adapter,
                                        struct allocsim_device *device,
                                        const struct allocsim_value *options, void **self,
                                        struct allocsim_error *error)
{
    struct instance *instance = calloc(1, sizeof *instance);

    if (!instance)
        return ALLOCSIM_NO_HOST_MEMORY;
    instance->live.previous = instance->live.next = &instance->live;
    pool_init(&instance->nodes, sizeof(struct live_block), NULL);

    allocsim_status status = start(instance, adapter, device, options, error);
    if (status == ALLOCSIM_OK)
        *self = instance;
    else
        close_instance(instance);
    return status;
}

/* NULL without host memory. */
static struct live_block *remember(struct instance *instance, const struct live_block *granted)
{
    struct live_block *block = NULL;

    runtime_lock();
    if (pool_reserve(&instance->nodes, 1) == ALLOCSIM_OK) {
        block = pool_take(&instance->nodes);
        *block = *granted;
        block->previous = instance->live.previous;
        block->next = &instance->live;
        block->previous->next = block->next->previous = block;
    }
    runtime_unlock();
    return block;
}

static allocsim_status give_back(struct instance *instance, struct live_block *block)
{
    allocsim_status status = visit(instance, call_free, block);

    runtime_lock();
    block->previous->next = block->next;
    block->next->previous = block->previous;
    pool_give(&instance->nodes, block);
    runtime_unlock();
    return status;
}

void allocsim_adapter_destroy(void *self)
{
    struct instance *instance = self;
    allocsim_status status = ALLOCSIM_OK;

    /* The newest first, as a stack demands. */
    while (status == ALLOCSIM_OK && instance->live.previous != &instance->live)
        status = give_back(instance, instance->live.previous);
    gpu_enter(instance->gpu);
    if (status == ALLOCSIM_OK && instance->adapter.destroy)
        visit(instance, call_destroy, NULL);
    close_instance(instance);
}

allocsim_status allocsim_adapter_alloc(void *self, const struct allocsim_request *request,
                                       struct allocsim_block *answer)
{
    struct instance *instance = self;
    struct live_block asked = {.size = request->size, .stream_number = request->stream};

    TRY(stream_of_trace(instance->gpu, request->stream, false, &asked.stream));
    TRY(visit(instance, call_allocate, &asked));
    if (!asked.pointer)
        return ALLOCSIM_REFUSED;

    struct live_block *block = remember(instance, &asked);
    if (!block)
        return ALLOCSIM_NO_HOST_MEMORY;
    answer->size = request->size;
    answer->token = (uintptr_t)block;
    return memory_accept(instance->gpu, (uintptr_t)block->pointer, answer);
}

/*
 * A program may free a block on another stream only once it has ordered the two. Traces often leave
 * that out. It matters here, since the block's padding, whose size is unknown, changes hands too.
 */
static void hand_over(struct gpu *gpu, uint64_t from, uint64_t to)
{
    if (from == to)
        return;
    runtime_lock();
    gpu->inside->program_wait(gpu->device, to, from);
    runtime_unlock();
}

allocsim_status allocsim_adapter_free(void *self, const struct allocsim_block *answer,
                                      uint64_t stream)
{
    struct instance *instance = self;
    struct live_block *block = (struct live_block *)answer->token;

    hand_over(instance->gpu, block->stream_number, stream);
    if (instance->adapter.frees_on_own_stream)
        hand_over(instance->gpu, stream, block->stream_number);
    else
        TRY(stream_of_trace(instance->gpu, stream, false, &block->stream));
    return give_back(instance, block);
}

allocsim_status allocsim_adapter_trim(void *self)
{
    struct instance *instance = self;

    return instance->adapter.trim ? visit(instance, call_trim, NULL) : ALLOCSIM_OK;
}

allocsim_status allocsim_adapter_operate(void *self, uint64_t argument)
{
    struct instance *instance = self;

    return instance->adapter.operate
               ? visit(instance, call_operate, &(struct live_block){.size = argument})
               : ALLOCSIM_OK;
}
