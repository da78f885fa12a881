/*
 * Streams and events. An event is a fence of the device, so it passes as late or as early as the
 * run decides. Both belong to the process, since an allocator may keep them from run to run.
 */
#include "sim/runtime/runtime.h"

/*
 * An allocator that asks so often in one visit is waiting, and the device's time stands still. The
 * first number is small, since it may sleep between its questions.
 */
enum {
    MOST_POLLS_OF_ONE = 32,
    MOST_POLLS = 100000
};

/* Streams that the allocator makes are numbered apart from any of a trace. */
#define OWN_STREAM (UINT64_C(0xc0da) << 48)

struct stream {
    struct tree_node by_name;
    struct tree_node by_number; /* in its GPU's `streams`, if it has one */
    struct gpu *gpu;
    uint64_t number;
    unsigned flags;
    int priority;
    bool is_held;
    uint64_t held_since; /* in synchronisations */
    uint64_t fence;      /* that a held one follows, or 0 */
    struct polls polls;
};

struct event {
    struct tree_node by_name;
    uint64_t gpu; /* the serial of the one where it was recorded last */
    uint64_t fence;
    /* In place of a fence. */
    cu_stream held;
    uint64_t capture;
    struct polls polls;
};

_Thread_local bool fences_stand_still;
static struct tree streams, events;

static struct stream *find_stream(cu_stream name)
{
    struct tree_node *node = tree_find(&streams, (uintptr_t)name);

    return node ? CONTAINER_OF(node, struct stream, by_name) : NULL;
}

static struct stream *new_stream(void)
{
    struct stream *stream = object_new(sizeof *stream);

    if (stream) {
        tree_insert(&streams, &stream->by_name, object_name(), 0);
        stream->number = OWN_STREAM | stream->by_name.key;
        stream->flags = CU_NON_BLOCKING;
    }
    return stream;
}

static void drop_stream(struct stream *stream)
{
    if (stream->gpu)
        tree_remove(&stream->gpu->streams, &stream->by_number);
    tree_remove(&streams, &stream->by_name);
    object_delete(stream);
}

static void give_to_gpu(struct stream *stream, struct gpu *gpu, uint64_t number)
{
    stream->gpu = gpu;
    stream->number = number;
    tree_insert(&gpu->streams, &stream->by_number, number, 0);
}

allocsim_status stream_of_trace(struct gpu *gpu, uint64_t number, bool is_own, cu_stream *name)
{
    *name = NULL;
    if (number == 0 && !is_own)
        return ALLOCSIM_OK;
    runtime_lock();

    struct tree_node *node = tree_find(&gpu->streams, number);
    struct stream *stream = node ? CONTAINER_OF(node, struct stream, by_number) : new_stream();
    if (stream && !node)
        give_to_gpu(stream, gpu, number);
    if (stream)
        *name = (cu_stream)stream->by_name.key;
    runtime_unlock();
    return stream ? ALLOCSIM_OK : ALLOCSIM_NO_HOST_MEMORY;
}

allocsim_status stream_hold(struct gpu *gpu, cu_stream *held)
{
    runtime_lock();

    struct stream *stream = new_stream();
    if (stream) {
        give_to_gpu(stream, gpu, stream->number);
        stream->is_held = true;
        stream->held_since = gpu->synchronisations;
        *held = (cu_stream)stream->by_name.key;
    }
    runtime_unlock();
    return stream ? ALLOCSIM_OK : ALLOCSIM_NO_HOST_MEMORY;
}

void stream_follow(struct gpu *gpu, cu_stream held, uint64_t number)
{
    runtime_lock();

    struct stream *stream = find_stream(held);
    if (stream)
        stream->fence = DEVICE_CALL(gpu, fence_record, number);
    runtime_unlock();
}

cu_result stream_number(struct gpu *gpu, cu_stream name, uint64_t *number)
{
    static _Thread_local uint64_t of_thread;
    const struct stream *stream = find_stream(name);

    if (name == CU_THREAD_STREAM && !of_thread)
        of_thread = OWN_STREAM | object_name();
    *number = stream ? stream->number : name == CU_THREAD_STREAM ? of_thread : 0;
    if (stream || !name || name == CU_LEGACY_STREAM || name == CU_THREAD_STREAM)
        return CU_OK;
    return gpu_misuse(gpu, CU_INVALID_HANDLE, "the stream was destroyed, or never created");
}

cu_result stream_create(struct gpu *gpu, cu_stream *made, unsigned flags, int priority)
{
    if (!made || flags > CU_NON_BLOCKING)
        return CU_INVALID_VALUE;

    struct stream *stream = new_stream();
    if (!stream)
        return gpu_result(gpu, ALLOCSIM_NO_HOST_MEMORY);
    stream->flags = flags;
    stream->priority = priority > 0 ? 0 : priority < HIGHEST_PRIORITY ? HIGHEST_PRIORITY : priority;
    *made = (cu_stream)stream->by_name.key;
    return CU_OK;
}

cu_result stream_describe(struct gpu *gpu, cu_stream name, unsigned *flags, int *priority)
{
    const struct stream *stream = find_stream(name);
    uint64_t number;

    CU_TRY(stream_number(gpu, name, &number));
    if (flags)
        *flags = stream ? stream->flags : 0;
    if (priority)
        *priority = stream ? stream->priority : 0;
    return flags || priority ? CU_OK : CU_INVALID_VALUE;
}

cu_result stream_destroy(struct gpu *gpu, cu_stream name)
{
    struct stream *stream = find_stream(name);

    if (!stream)
        return gpu_misuse(gpu, CU_INVALID_HANDLE, "the stream was destroyed, or never created");
    drop_stream(stream);
    return CU_OK;
}

static cu_result poll(struct gpu *gpu, uint64_t fence, struct polls *own)
{
    if (fences_stand_still)
        return CU_NOT_READY;
    if (DEVICE_CALL(gpu, fence_query, fence))
        return CU_OK;
    if (own->gpu != gpu->serial || own->visit != gpu->visits)
        *own = (struct polls){.gpu = gpu->serial, .visit = gpu->visits};
    if (++own->count < MOST_POLLS_OF_ONE && ++gpu->polls < MOST_POLLS)
        return CU_NOT_READY;
    DEVICE_CALL(gpu, fence_wait, fence);
    return CU_OK;
}

/* The program has queued work since the last visit, for all that the runtime knows. */
static uint64_t fence_of_visit(struct gpu *gpu, uint64_t number)
{
    if (gpu->asked_visit != gpu->visits || gpu->asked_stream != number)
        gpu->asked_fence = DEVICE_CALL(gpu, fence_record, number);
    gpu->asked_visit = gpu->visits;
    gpu->asked_stream = number;
    return gpu->asked_fence;
}

/* The host cannot ask about work that is only being captured. */
static cu_result number_uncaptured(struct gpu *gpu, cu_stream name, uint64_t *number)
{
    CU_TRY(stream_number(gpu, name, number));
    if (capture_of(gpu, *number))
        return capture_spoil(gpu, capture_of(gpu, *number), CU_NOT_IN_CAPTURE);
    return capture_check(gpu, UNSAFE_IN_CAPTURE);
}

cu_result stream_query(struct gpu *gpu, cu_stream name)
{
    struct stream *stream = find_stream(name);
    struct polls *polls = stream ? &stream->polls : &gpu->polls_of_default_streams;
    uint64_t number;

    CU_TRY(number_uncaptured(gpu, name, &number));
    return gpu->is_idle ? CU_OK : poll(gpu, fence_of_visit(gpu, number), polls);
}

cu_result stream_synchronize(struct gpu *gpu, cu_stream name)
{
    uint64_t number;

    CU_TRY(number_uncaptured(gpu, name, &number));
    gpu->run = RUN_OF_NONE;
    gpu->asked_visit = 0; /* a new fence, which follows all that the allocator has queued */
    DEVICE_CALL(gpu, fence_wait, fence_of_visit(gpu, number));
    return pools_settle(gpu);
}

void streams_note_idle(struct gpu *gpu)
{
    gpu->synchronisations++;
    gpu->is_idle = true;
    gpu->run = RUN_OF_NONE;
}

cu_result streams_synchronize(struct gpu *gpu)
{
    CU_TRY(capture_check(gpu, ILLEGAL_IN_CAPTURE));
    gpu->device->ops->synchronize(gpu->device);
    streams_note_idle(gpu);
    return pools_settle(gpu);
}

void streams_close(struct gpu *gpu)
{
    while (gpu->streams.root)
        drop_stream(CONTAINER_OF(gpu->streams.root, struct stream, by_number));
}

void streams_forget(void)
{
    while (streams.root)
        drop_stream(CONTAINER_OF(streams.root, struct stream, by_name));
    while (events.root)
        event_destroy(NULL, (cu_event)events.root->key);
}

cu_result event_create(struct gpu *gpu, cu_event *made, unsigned flags)
{
    const unsigned known_flags = 7, between_processes = 4;

    if (!made || flags & ~known_flags || (flags & between_processes && !(flags & CU_NO_TIMING)))
        return CU_INVALID_VALUE;

    struct event *event = object_new(sizeof *event);
    if (!event)
        return gpu_result(gpu, ALLOCSIM_NO_HOST_MEMORY);
    tree_insert(&events, &event->by_name, object_name(), 0);
    *made = (cu_event)event->by_name.key;
    return CU_OK;
}

static cu_result find_event(struct gpu *gpu, cu_event name, struct event **event)
{
    struct tree_node *node = tree_find(&events, (uintptr_t)name);

    if (!node) {
        gpu_misuse(gpu, CU_INVALID_HANDLE, "the event was destroyed, or never created");
        return CU_INVALID_HANDLE;
    }
    *event = CONTAINER_OF(node, struct event, by_name);
    return CU_OK;
}

cu_result event_destroy(struct gpu *gpu, cu_event name)
{
    struct event *event;

    CU_TRY(find_event(gpu, name, &event));
    tree_remove(&events, &event->by_name);
    object_delete(event);
    return CU_OK;
}

cu_result event_record(struct gpu *gpu, cu_event name, cu_stream stream_name)
{
    const struct stream *stream = find_stream(stream_name);
    struct event *event;
    uint64_t number;

    CU_TRY(find_event(gpu, name, &event));
    CU_TRY(stream_number(gpu, stream_name, &number));
    event->gpu = gpu->serial;
    event->held = stream && stream->is_held ? stream_name : NULL;
    event->capture = capture_of(gpu, number);
    event->fence = event->held || event->capture ? 0 : DEVICE_CALL(gpu, fence_record, number);
    return CU_OK;
}

/* What an event waits for: a fence, a capture, a held stream, or nothing. */
struct awaited {
    uint64_t fence, capture;
    bool is_held;
    struct polls *polls;
};

static cu_result find_awaited(struct gpu *gpu, cu_event name, struct awaited *awaited)
{
    struct event *event;

    CU_TRY(find_event(gpu, name, &event));

    const struct stream *held = event->held ? find_stream(event->held) : NULL;
    *awaited = (struct awaited){.polls = &event->polls};
    if (event->gpu != gpu->serial)
        return CU_OK;
    awaited->fence = held ? held->fence : event->fence;
    awaited->capture = event->capture;
    awaited->is_held =
        held && !held->fence && (fences_stand_still || held->held_since == gpu->synchronisations);
    return CU_OK;
}

static cu_result find_uncaptured(struct gpu *gpu, cu_event name, struct awaited *awaited)
{
    CU_TRY(find_awaited(gpu, name, awaited));
    if (awaited->capture)
        return capture_spoil(gpu, awaited->capture, CU_CAPTURED_EVENT);
    return capture_check(gpu, UNSAFE_IN_CAPTURE);
}

cu_result event_query(struct gpu *gpu, cu_event name)
{
    struct awaited awaited;

    CU_TRY(find_uncaptured(gpu, name, &awaited));
    if (awaited.is_held)
        return CU_NOT_READY;
    return awaited.fence ? poll(gpu, awaited.fence, awaited.polls) : CU_OK;
}

cu_result event_synchronize(struct gpu *gpu, cu_event name)
{
    struct awaited awaited;

    CU_TRY(find_uncaptured(gpu, name, &awaited));
    if (awaited.is_held)
        return streams_synchronize(gpu);
    if (awaited.fence)
        DEVICE_CALL(gpu, fence_wait, awaited.fence);
    return pools_settle(gpu);
}

cu_result stream_wait(struct gpu *gpu, cu_stream name, cu_event event, unsigned flags)
{
    struct awaited awaited;
    uint64_t number;

    CU_TRY(stream_number(gpu, name, &number));
    CU_TRY(find_awaited(gpu, event, &awaited));
    if (flags)
        return gpu_unsimulated(gpu, " with flags");
    if (awaited.capture)
        return capture_join(gpu, number, awaited.capture);
    if (capture_of(gpu, number) && (awaited.fence || awaited.is_held))
        return capture_spoil(gpu, capture_of(gpu, number), CU_CAPTURE_ISOLATED);
    if (awaited.is_held)
        return streams_synchronize(gpu);
    if (awaited.fence)
        DEVICE_CALL(gpu, stream_wait, number, awaited.fence);
    return CU_OK;
}
