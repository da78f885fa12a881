#include "integrations/cupti/calls.h"

#include <pthread.h>

#include "base/size.h"

bool call_gives_back(uint32_t id)
{
    return id == ID_cuMemFree_v2 || id == ID_cuMemFreeAsync || id == ID_cuMemFreeAsync_ptsz ||
           id == ID_cuMemRelease || id == ID_cuMemUnmap;
}

/* Spells out which default stream a null one is. */
static cu_stream stream_meant(uint32_t id, cu_stream stream)
{
    bool per_thread = id == ID_cuMemAllocAsync_ptsz || id == ID_cuMemAllocFromPoolAsync_ptsz ||
                      id == ID_cuMemFreeAsync_ptsz;

    return !stream && per_thread ? (cu_stream)PER_THREAD_STREAM : stream;
}

static uint64_t stream_identity(cu_stream stream)
{
    if (stream == (cu_stream)PER_THREAD_STREAM)
        return (uint64_t)pthread_self();
    return stream == (cu_stream)LEGACY_STREAM ? 0 : (uintptr_t)stream;
}

static bool is_capturing(const struct cu_api *cuda, cu_stream stream)
{
    unsigned status;

    return stream_identity(stream) && cuda->stream_capture(stream, &status) == CU_OK &&
           status != CU_NOT_CAPTURING;
}

/* A pool may belong to another device than the current one, and only its addresses tell. */
static bool describe_alloc(const struct cu_api *cuda, enum spool_kind kind,
                           const cu_pointer *address, uint64_t size, struct spool_entry *entry)
{
    int device = 0;

    entry->kind = (uint16_t)kind;
    entry->address = entry->refused ? 0 : *address;
    entry->size = size;

    bool known = kind == SPOOL_ALLOC_ON_STREAM && entry->address &&
                 cuda->pointer_attribute(&device, CU_POINTER_DEVICE, entry->address) == CU_OK;
    if (!known && cuda->context_device(&device) != CU_OK)
        device = 0;
    entry->device = (uint32_t)device;
    return size > 0;
}

static bool describe_stream_alloc(const struct cu_api *cuda, const union cupti_arguments *arguments,
                                  cu_stream stream, struct spool_entry *entry)
{
    entry->stream = stream_identity(stream);
    return describe_alloc(cuda, is_capturing(cuda, stream) ? SPOOL_GRAPH : SPOOL_ALLOC_ON_STREAM,
                          arguments->alloc.address, arguments->alloc.size, entry);
}

static bool describe_obtaining(const struct cu_api *cuda, uint32_t id,
                               const union cupti_arguments *in, struct spool_entry *entry)
{
    switch (id) {
    case ID_cuMemAlloc_v2:
        return describe_alloc(cuda, SPOOL_ALLOC, in->alloc.address, in->alloc.size, entry);
    case ID_cuMemAllocPitch_v2: {
        wide_size row = entry->refused ? in->pitched.width : *in->pitched.pitch;

        return describe_alloc(cuda, SPOOL_ALLOC, in->pitched.address,
                              size_saturate(row * in->pitched.height), entry);
    }
    case ID_cuMemAllocAsync:
    case ID_cuMemAllocAsync_ptsz:
        return describe_stream_alloc(cuda, in, stream_meant(id, in->alloc.stream), entry);
    case ID_cuMemAllocFromPoolAsync:
    case ID_cuMemAllocFromPoolAsync_ptsz:
        return describe_stream_alloc(cuda, in, stream_meant(id, in->pooled.stream), entry);
    case ID_cuMemCreate:
        entry->kind = SPOOL_CREATE;
        entry->handle = entry->refused ? 0 : *in->create.handle;
        entry->size = in->create.size;
        entry->device = (uint32_t)in->create.properties->location.id;
        return in->create.properties->location.type == CU_ON_DEVICE;
    case ID_cuMemAllocManaged:
        entry->kind = SPOOL_MANAGED;
        return true;
    case ID_cuGraphAddMemAllocNode:
        entry->kind = SPOOL_GRAPH;
        return true;
    case ID_cuGraphAddNode:
    case ID_cuGraphAddNode_v2:
        entry->kind = SPOOL_GRAPH;
        return *(id == ID_cuGraphAddNode ? in->node.type : in->node_v2.type) == CU_ALLOC_NODE;
    default:
        return false;
    }
}

/* The call has succeeded. */
static bool describe_other(uint32_t id, const union cupti_arguments *in, struct spool_entry *entry)
{
    switch (id) {
    case ID_cuMemFree_v2:
        *entry = (struct spool_entry){.kind = SPOOL_FREE, .address = in->free.address};
        return true;
    case ID_cuMemFreeAsync:
    case ID_cuMemFreeAsync_ptsz:
        *entry = (struct spool_entry){.kind = SPOOL_FREE_ON_STREAM,
                                      .address = in->free.address,
                                      .stream = stream_identity(stream_meant(id, in->free.stream))};
        return true;
    case ID_cuMemRetainAllocationHandle:
        *entry = (struct spool_entry){.kind = SPOOL_RETAIN,
                                      .address = (uintptr_t)in->retain.address,
                                      .handle = *in->retain.handle};
        return true;
    case ID_cuMemRelease:
        *entry = (struct spool_entry){.kind = SPOOL_RELEASE, .handle = in->released};
        return true;
    case ID_cuMemMap:
    case ID_cuMemUnmap:
        *entry = (struct spool_entry){.kind = id == ID_cuMemMap ? SPOOL_MAP : SPOOL_UNMAP,
                                      .address = in->map.address,
                                      .size = in->map.size,
                                      .handle = id == ID_cuMemMap ? in->map.handle : 0};
        return true;
    default:
        return false;
    }
}

bool call_describe(const struct cu_api *cuda, uint32_t id, const struct cupti_call *call,
                   struct spool_entry *entry)
{
    cu_result result = *call->result;

    *entry = (struct spool_entry){.context = (uintptr_t)call->context, .refused = result != CU_OK};
    if (result == CU_OK && describe_other(id, call->arguments, entry))
        return true;
    return (result == CU_OK || result == CU_OUT_OF_MEMORY) &&
           describe_obtaining(cuda, id, call->arguments, entry);
}
