/*
 * The policy `torch`: PyTorch's own compiled allocator, on the simulated CUDA runtime.
 *
 * A free on another stream is its record_stream. So is a deferred free, but the trace does not name
 * that stream: a held one stands in, whose work ends when the trace says that the block is free.
 */
#include <stdlib.h>
#include <string.h>

#include "allocators/caching/settings.h"
#include "base/pool.h"
#include "frameworks/pytorch/compiled/options.h"
#include "frameworks/pytorch/pytorch.h"
#include "sim/devices/inside.h"

/* A block's token. */
struct tensor {
    uint64_t address, stream;
    cu_stream held; /* once it is deferred */
};

struct torch {
    struct allocsim_device *device;
    struct torch_settings settings;
    struct torch_library *library;
    uint64_t lease;
    struct gpu *gpu;

    /* Of alloc, defer, free and trim, which PyTorch's own locks keep apart. */
    _Atomic uint64_t calls_begun, calls_ended;
    _Atomic bool calls_have_overlapped;

    pthread_mutex_t lock; /* for the rest */
    struct pool tensors;
    struct allocsim_error refusal;
};

struct call {
    struct torch *torch;
    uint64_t number; /* from 1; 0 if another was going on */
};

static struct call begin_call(struct torch *torch)
{
    uint64_t ended = torch->calls_ended, number = ++torch->calls_begun;

    if (number != ended + 1)
        torch->calls_have_overlapped = true;
    return (struct call){torch, number == ended + 1 ? number : 0};
}

static void end_call(const struct call *call)
{
    call->torch->calls_ended++;
}

/* Until the function returns. */
#define COUNT_CALL(self) \
    __attribute__((cleanup(end_call), unused)) const struct call call = begin_call(self)

static allocsim_status enter(const struct torch *torch)
{
    if (torch->library->lease != torch->lease) {
        device_inside(torch->device)
            ->fail(torch->device, ALLOCSIM_UNSUPPORTED, NULL,
                   "a thread can run only two instances of one PyTorch at once");
        return ALLOCSIM_UNSUPPORTED;
    }
    torch->library->restart->enter();
    torch->library->runtime->enter(torch->gpu);
    return ALLOCSIM_OK;
}

static void tidy_message(struct allocsim_error *thrown)
{
    struct text first_line =
        text_trim((struct text){thrown->message, strcspn(thrown->message, "\n")});

    thrown->message[first_line.start + first_line.length - thrown->message] = '\0';
    text_make_printable(thrown->message);
}

/* Follows a call of the bridge that may not refuse. */
static allocsim_status outcome_of(const struct torch *torch, allocsim_status status,
                                  struct allocsim_error *thrown)
{
    if (status == ALLOCSIM_OK || status == ALLOCSIM_NO_HOST_MEMORY)
        return status;
    tidy_message(thrown);
    device_inside(torch->device)
        ->fail(torch->device, ALLOCSIM_BROKEN_RULE, "exception", thrown->message);
    return ALLOCSIM_BROKEN_RULE;
}

static void torch_destroy(void *self)
{
    struct torch *torch = self;

    if (torch->library && torch->library->lease == torch->lease) {
        if (torch->gpu)
            torch->library->runtime->close(torch->gpu, true);
        torch->library->lease = 0;
    }
    pool_free(&torch->tensors);
    string_finish(&torch->settings.conf, ALLOCSIM_OK);
    free(torch);
}

/* PyTorch takes a limit as a share below 1, so the device seems larger while it hears of one. */
static allocsim_status start_with_limit(struct torch *torch, struct allocsim_error *error)
{
    uint64_t limit = size_min(torch->settings.limit, UINT64_C(1) << 50);
    uint64_t total = torch->device->total, seeming = limit < total ? total : 2 * limit;

    if (limit)
        torch->device->total = seeming;

    allocsim_status status =
        torch->library->bridge->start(string_text(&torch->settings.conf),
                                      limit ? ((double)limit + 0.5) / (double)seeming : 0, error);
    torch->device->total = total;
    return status;
}

static allocsim_status start(struct torch *torch, const struct allocsim_value *options,
                             struct allocsim_error *error)
{
    TRY(torch_settings_read(&torch->settings, options, torch->device->total, error));
    TRY(torch_library_take(torch->settings.build, &torch->library, error));

    const struct torch_library *library = torch->library;
    torch->lease = library->lease;
    library->restart->rewind("PYTORCH_CUDA_ALLOC_CONF", string_text(&torch->settings.conf),
                             torch->settings.poisons);
    library->runtime->forget();
    TRY(library->runtime->open(torch->device, &torch->gpu, error));
    TRY(enter(torch));

    allocsim_status status = start_with_limit(torch, error);
    if (status != ALLOCSIM_BROKEN_RULE)
        return status;
    tidy_message(error);
    return error_context(error, ALLOCSIM_INVALID, "PyTorch does not start");
}

static allocsim_status torch_create(struct allocsim_device *device,
                                    const struct allocsim_value *options, void **self,
                                    struct allocsim_error *error)
{
    struct torch *torch = calloc(1, sizeof *torch);

    if (!torch)
        return ALLOCSIM_NO_HOST_MEMORY;
    torch->device = device;
    torch->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    pool_init(&torch->tensors, sizeof(struct tensor), NULL);

    allocsim_status status = start(torch, options, error);
    if (status == ALLOCSIM_OK)
        *self = torch;
    else
        torch_destroy(torch);
    return status;
}

/* Its message goes on with figures that `explain` has too, and then with advice. */
static allocsim_status note_refusal(struct torch *torch, const char *message)
{
    pthread_mutex_lock(&torch->lock);

    const char *rest = strstr(message, ". GPU ");
    error_set(&torch->refusal, "PyTorch says \"%.*s\"",
              (int)(rest ? (size_t)(rest - message) : strcspn(message, "\n")), message);
    pthread_mutex_unlock(&torch->lock);
    return ALLOCSIM_REFUSED;
}

static allocsim_status keep_tensor(struct torch *torch, struct tensor tensor, uintptr_t *token)
{
    pthread_mutex_lock(&torch->lock);

    allocsim_status status = pool_reserve(&torch->tensors, 1);
    if (status == ALLOCSIM_OK)
        *token = (uintptr_t)memcpy(pool_take(&torch->tensors), &tensor, sizeof tensor);
    pthread_mutex_unlock(&torch->lock);
    return status;
}

static struct tensor forget_tensor(struct torch *torch, uintptr_t token)
{
    const struct tensor tensor = *(struct tensor *)token;

    pthread_mutex_lock(&torch->lock);
    pool_give(&torch->tensors, (void *)token);
    pthread_mutex_unlock(&torch->lock);
    return tensor;
}

static void take_size(void *context, struct allocsim_piece piece)
{
    struct allocsim_piece *own = context;

    if (piece.offset == own->offset)
        own->size = piece.size;
}

static allocsim_status torch_alloc(void *self, const struct allocsim_request *request,
                                   struct allocsim_block *block)
{
    struct torch *torch = self;
    const struct torch_library *library = torch->library;
    struct tensor tensor = {.stream = request->stream};
    struct allocsim_error thrown;
    cu_stream stream;

    COUNT_CALL(torch);
    TRY(enter(torch));
    TRY(library->runtime->stream(torch->gpu, request->stream, false, &stream));

    uint64_t before = library->bridge->totals().allocated;
    allocsim_status status =
        library->bridge->allocate(request->size, stream, request->pool, &tensor.address, &thrown);
    if (status == ALLOCSIM_REFUSED)
        return note_refusal(torch, thrown.message);
    TRY(outcome_of(torch, status, &thrown));

    /* Its statistics show the block's size far faster, unless another call has changed them. */
    struct allocsim_piece own = {.offset = tensor.address,
                                 .size = library->bridge->totals().allocated - before};
    if (call.number != torch->calls_begun)
        TRY(outcome_of(torch, library->bridge->walk(take_size, &own, &thrown), &thrown));
    block->size = own.size;
    TRY(keep_tensor(torch, tensor, &block->token));
    return library->runtime->accept(torch->gpu, tensor.address, block);
}

/* PyTorch ignores a use on the block's own stream. */
static allocsim_status drop(const struct torch *torch, uint64_t address, cu_stream used_on)
{
    const struct bridge *bridge = torch->library->bridge;
    struct allocsim_error thrown;

    TRY(outcome_of(torch, bridge->record_stream(address, used_on, &thrown), &thrown));
    return outcome_of(torch, bridge->free(address, &thrown), &thrown);
}

static allocsim_status torch_defer(void *self, const struct allocsim_block *block)
{
    const struct torch *torch = self;
    struct tensor *tensor = (struct tensor *)block->token;

    COUNT_CALL(self);
    TRY(enter(torch));
    TRY(torch->library->runtime->hold(torch->gpu, &tensor->held));
    return drop(torch, tensor->address, tensor->held);
}

/* A recording has the free where PyTorch noticed it. So it must notice now, and nothing else. */
static allocsim_status complete(const struct torch *torch, cu_stream held)
{
    const struct runtime_host *runtime = torch->library->runtime;
    struct allocsim_error thrown;

    runtime->let_go(torch->gpu, held);
    runtime->stop_time(true);

    allocsim_status status = torch->library->bridge->notice_events(&thrown);
    runtime->stop_time(false);
    return outcome_of(torch, status, &thrown);
}

static allocsim_status torch_free(void *self, const struct allocsim_block *block, uint64_t number)
{
    struct torch *torch = self;
    const struct runtime_host *runtime = torch->library->runtime;
    const struct tensor tensor = forget_tensor(torch, block->token);
    cu_stream stream;

    COUNT_CALL(torch);
    TRY(enter(torch));
    if (!tensor.held) {
        TRY(runtime->stream(torch->gpu, number, false, &stream));
        return drop(torch, tensor.address, stream);
    }
    if (number == tensor.stream)
        return complete(torch, tensor.held);
    runtime->follow(torch->gpu, tensor.held, number);
    return ALLOCSIM_OK;
}

static allocsim_status torch_trim(void *self)
{
    const struct torch *torch = self;
    struct allocsim_error thrown;

    COUNT_CALL(self);
    TRY(enter(torch));
    return outcome_of(torch, torch->library->bridge->empty_cache(&thrown), &thrown);
}

static const char *torch_check(void *self)
{
    const struct torch *torch = self;

    if (enter(torch) != ALLOCSIM_OK)
        return NULL;

    struct bridge_totals own = torch->library->bridge->totals();
    struct device_holdings ledger = device_inside(torch->device)->holdings(torch->device);
    if (own.reserved != ledger.reserved)
        return "its reserved_bytes.all.current is not what it holds of the device";
    /* The ledger leaves out the pages of a refused request only if nothing came between them. */
    if (own.peak_reserved != ledger.peak_reserved && !torch->calls_have_overlapped)
        return "its reserved_bytes.all.peak is not the most that it held of the device";
    return NULL;
}

struct walk {
    const struct torch *torch;
    allocsim_piece_visitor *visit;
    void *context;
};

static void pass_on_piece(void *context, struct allocsim_piece piece)
{
    const struct walk *walk = context;
    const struct runtime_host *runtime = walk->torch->library->runtime;
    struct allocsim_block place;

    if (runtime->locate(walk->torch->gpu, piece.offset, &place) != ALLOCSIM_OK)
        return;
    piece.segment = place.segment;
    piece.offset = place.offset;
    piece.stream = runtime->number(walk->torch->gpu, (cu_stream)piece.stream);
    walk->visit(walk->context, &piece);
}

static void torch_walk(void *self, allocsim_piece_visitor *visit, void *context)
{
    const struct torch *torch = self;
    struct walk walk = {torch, visit, context};
    struct allocsim_error thrown;

    if (enter(torch) == ALLOCSIM_OK)
        outcome_of(torch, torch->library->bridge->walk(pass_on_piece, &walk, &thrown), &thrown);
}

static void torch_statistics(void *self, allocsim_statistic_visitor *visit, void *context)
{
    const struct torch *torch = self;

    if (enter(torch) == ALLOCSIM_OK)
        torch->library->bridge->statistics(visit, context);
}

static const char *torch_why_refused(void *self)
{
    const char *message = ((struct torch *)self)->refusal.message;

    return message[0] ? message : NULL;
}

static const struct allocsim_policy torch_policy = {
    .abi_version = ALLOCSIM_ABI_VERSION,
    .size = sizeof(struct allocsim_policy),
    .name = "torch",
    .summary = "PyTorch's own compiled allocator, from prefix=DIR",
    .traits = ALLOCSIM_HONOURS_STREAMS | ALLOCSIM_HONOURS_POOLS | ALLOCSIM_TRIMS_ALL |
              ALLOCSIM_RECOVERS | ALLOCSIM_CALLS_CUDA | ALLOCSIM_THREAD_SAFE,
    .max_alignment = CACHING_GRANULE,
    .create = torch_create,
    .destroy = torch_destroy,
    .alloc = torch_alloc,
    .free = torch_free,
    .defer = torch_defer,
    .trim = torch_trim,
    .check = torch_check,
    .walk = torch_walk,
    .statistics = torch_statistics,
    .why_refused = torch_why_refused,
};

const struct compiled_allocator pytorch_compiled = {&torch_policy, torch_options_parse};
