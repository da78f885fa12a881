/* Virtual memory. Unlike the device, CUDA lets a handle be released while it is mapped. */
#include "sim/runtime/runtime.h"

struct handle {
    struct tree_node by_name; /* its weight is the size */
    struct allocsim_handles pages;
    uint64_t mappings;
    bool is_released;
};

struct mapping {
    struct tree_node by_address; /* its weight is the size */
    struct handle *handle;
    bool is_open; /* for the GPU to read and write */
};

static struct mapping *mapping_of(struct tree_node *node)
{
    return CONTAINER_OF(node, struct mapping, by_address);
}

static bool is_whole_pages(const struct gpu *gpu, uint64_t size)
{
    return size && size % gpu->device->page_size == 0;
}

static cu_result check_properties(struct gpu *gpu, const cu_handle_properties *properties)
{
    if (!properties || properties->type != CU_PINNED)
        return gpu_misuse(gpu, CU_INVALID_VALUE, "the type of allocation is not PINNED");
    if (properties->location.type != CU_ON_DEVICE)
        return gpu_unsimulated(gpu, " for memory of the host");
    if (!(gpu->device->capabilities & ALLOCSIM_CAN_MAP))
        return gpu_unsimulated(gpu, " on a device that cannot map pages");
    return device_check(properties->location.id);
}

cu_result pages_granularity(struct gpu *gpu, size_t *size, const cu_handle_properties *properties,
                            unsigned option)
{
    CU_TRY(check_properties(gpu, properties));
    if (!size || option > 1)
        return CU_INVALID_VALUE;
    *size = gpu->device->page_size;
    return CU_OK;
}

cu_result pages_reserve(struct gpu *gpu, cu_pointer *address, size_t size, size_t alignment,
                        unsigned long long flags)
{
    struct region *region;

    if (!(gpu->device->capabilities & ALLOCSIM_CAN_MAP))
        return gpu_unsimulated(gpu, " on a device that cannot map pages");
    if (alignment > gpu->device->page_size)
        return gpu_unsimulated(gpu, " with an alignment above a page");
    /* An allocator that sizes its range by the device asks for nothing if the capacity is 0. */
    if (size == 0)
        return CU_INVALID_VALUE;
    if (!address || flags || !is_whole_pages(gpu, size) || (alignment & (alignment - 1)))
        return gpu_misuse(gpu, CU_INVALID_VALUE, "%zu bytes aligned to %zu, with flags %llu", size,
                          alignment, flags);
    CU_TRY(region_open(gpu, size, REGION_RESERVED, &region));
    *address = region->by_address.key;
    return CU_OK;
}

static bool meets_mapping(const struct gpu *gpu, uint64_t address, uint64_t size)
{
    const struct tree_node *below = tree_at_or_below(&gpu->mappings, address + size - 1);

    return below && below->key + below->weight > address;
}

cu_result pages_unreserve(struct gpu *gpu, cu_pointer address, size_t size)
{
    struct region *region = region_at(gpu, address);

    if (!region || region->kind != REGION_RESERVED || region->by_address.key != address ||
        region->by_address.weight != size)
        return gpu_misuse(gpu, CU_INVALID_VALUE, "%zu bytes at %#llx are not one reservation", size,
                          address);
    if (meets_mapping(gpu, address, size))
        return gpu_misuse(gpu, CU_INVALID_VALUE, "the range at %#llx is still mapped", address);
    region_close(gpu, region);
    return CU_OK;
}

cu_result pages_create(struct gpu *gpu, cu_handle *made, size_t size,
                       const cu_handle_properties *properties, unsigned long long flags)
{
    struct allocsim_handles pages;

    CU_TRY(check_properties(gpu, properties));
    if (!made || flags || !is_whole_pages(gpu, size))
        return gpu_misuse(gpu, CU_INVALID_VALUE, "%zu bytes, with flags %llu", size, flags);

    struct handle *handle = object_new(sizeof *handle);
    if (!handle)
        return gpu_result(gpu, ALLOCSIM_NO_HOST_MEMORY);
    gpu_join_run(gpu, RUN_OF_CREATES);

    allocsim_status status = DEVICE_CALL(gpu, handles_create, size, 1, &pages);
    /* A device without a capacity never runs out, but allocators count on one request to. */
    if (status == ALLOCSIM_OK && size > gpu->device->total - gpu->bytes_in_run) {
        DEVICE_CALL(gpu, handles_release, &pages, 1);
        status = ALLOCSIM_REFUSED;
    }
    gpu->refused_bytes = status == ALLOCSIM_REFUSED ? gpu->bytes_in_run : 0;
    if (status == ALLOCSIM_OK) {
        if (gpu->bytes_in_run == 0)
            gpu->first_in_run = pages.first;
        gpu->bytes_in_run += size;
        handle->pages = pages;
        *made = object_name();
        tree_insert(&gpu->handles, &handle->by_name, *made, size);
    } else {
        object_delete(handle);
    }
    return gpu_result(gpu, status);
}

static cu_result find_handle(struct gpu *gpu, cu_handle name, struct handle **handle)
{
    struct tree_node *node = tree_find(&gpu->handles, name);

    *handle = node ? CONTAINER_OF(node, struct handle, by_name) : NULL;
    if (*handle && !(*handle)->is_released)
        return CU_OK;
    gpu_misuse(gpu, CU_INVALID_VALUE, "the handle was released already, or never created");
    return CU_INVALID_VALUE;
}

static void forget_handle(struct gpu *gpu, struct handle *handle)
{
    tree_remove(&gpu->handles, &handle->by_name);
    object_delete(handle);
}

static void give_back(struct gpu *gpu, struct handle *handle)
{
    gpu_join_run(gpu, RUN_OF_RELEASES);
    DEVICE_CALL(gpu, handles_release, &handle->pages, 1);
    gpu_result(gpu, ALLOCSIM_OK);
    if (handle->pages.first < gpu->first_in_run)
        gpu->refused_bytes = 0;
    if (gpu->refused_bytes && (gpu->refused_bytes -= handle->by_name.weight) == 0)
        gpu->inside->take_back_run(gpu->device);
    forget_handle(gpu, handle);
}

cu_result pages_release(struct gpu *gpu, cu_handle name)
{
    struct handle *handle;

    CU_TRY(find_handle(gpu, name, &handle));
    handle->is_released = true;
    if (handle->mappings == 0)
        give_back(gpu, handle);
    return CU_OK;
}

cu_result pages_map(struct gpu *gpu, cu_pointer address, size_t size, size_t offset, cu_handle name,
                    unsigned long long flags)
{
    const struct region *region = region_at(gpu, address);
    uint64_t into = region ? address - region->by_address.key : 0;
    struct handle *handle;

    CU_TRY(find_handle(gpu, name, &handle));
    if (offset || size != handle->by_name.weight)
        return gpu_misuse(gpu, CU_NOT_SUPPORTED, "only a whole handle can be mapped");
    if (flags || !region || region->kind != REGION_RESERVED || into % gpu->device->page_size ||
        size > region->by_address.weight - into)
        return gpu_misuse(gpu, CU_INVALID_VALUE,
                          "%zu bytes at %#llx are not pages of a reservation", size, address);
    if (meets_mapping(gpu, address, size))
        return gpu_misuse(gpu, CU_INVALID_VALUE, "%#llx is mapped already", address);

    struct mapping *mapping = object_new(sizeof *mapping);
    if (!mapping)
        return gpu_result(gpu, ALLOCSIM_NO_HOST_MEMORY);
    gpu_join_run(gpu, RUN_OF_MAPS);

    allocsim_status status = DEVICE_CALL(gpu, map, region->segment, into, handle->pages);
    if (status == ALLOCSIM_OK) {
        mapping->handle = handle;
        handle->mappings++;
        gpu->closed_mappings++;
        tree_insert(&gpu->mappings, &mapping->by_address, address, size);
    } else {
        object_delete(mapping);
    }
    return gpu_result(gpu, status);
}

static cu_result check_mapped(struct gpu *gpu, cu_pointer address, size_t size)
{
    uint64_t covered = 0;

    for (const struct tree_node *node = tree_find(&gpu->mappings, address);
         node && node->key == address + covered && covered < size; node = tree_next(node))
        covered += node->weight;
    if (size && covered == size)
        return CU_OK;
    return gpu_misuse(gpu, CU_INVALID_VALUE, "%zu bytes at %#llx hold %s", size, address,
                      covered > size || (!covered && meets_mapping(gpu, address, 1))
                          ? "part of a handle"
                          : "addresses that are not mapped");
}

static void set_open(struct gpu *gpu, uint64_t address, uint64_t size, bool is_open)
{
    for (struct tree_node *node = tree_find(&gpu->mappings, address);
         node && node->key - address < size; node = tree_next(node)) {
        gpu->closed_mappings += mapping_of(node)->is_open;
        gpu->closed_mappings -= is_open;
        mapping_of(node)->is_open = is_open;
    }
}

cu_result pages_set_access(struct gpu *gpu, cu_pointer address, size_t size,
                           const cu_access *access, size_t count)
{
    if (!access || count == 0)
        return gpu_misuse(gpu, CU_INVALID_VALUE, "it names no device");
    for (size_t i = 0; i < count; i++)
        CU_TRY(device_check(access[i].location.id));
    CU_TRY(check_mapped(gpu, address, size));
    for (size_t i = 0; i < count; i++)
        if (access[i].location.type == CU_ON_DEVICE && access[i].location.id == 0)
            set_open(gpu, address, size, access[i].flags == CU_READ_WRITE);
    return CU_OK;
}

bool pages_are_closed(const struct gpu *gpu, uint64_t address, uint64_t size)
{
    if (!gpu->closed_mappings || !meets_mapping(gpu, address, 1))
        return false;
    for (struct tree_node *node = tree_at_or_below(&gpu->mappings, address);
         node && (node->key <= address || node->key - address < size); node = tree_next(node))
        if (!mapping_of(node)->is_open)
            return true;
    return false;
}

static void unmap_one(struct gpu *gpu, struct tree_node *node, bool gives_back)
{
    struct mapping *mapping = mapping_of(node);
    const struct region *region = region_at(gpu, node->key);
    struct handle *handle = mapping->handle;

    if (gives_back)
        DEVICE_CALL(gpu, unmap, region->segment, node->key - region->by_address.key, node->weight);
    gpu->closed_mappings -= !mapping->is_open;
    tree_remove(&gpu->mappings, node);
    object_delete(mapping);
    if (--handle->mappings == 0 && handle->is_released && gives_back)
        give_back(gpu, handle);
}

static bool is_reserved(const struct gpu *gpu, uint64_t address)
{
    const struct region *region = region_at(gpu, address);

    return region && region->kind == REGION_RESERVED;
}

static bool cuts_mapping(const struct gpu *gpu, uint64_t address)
{
    return meets_mapping(gpu, address, 1) && !tree_find(&gpu->mappings, address);
}

/* CUDA passes over what is not mapped. The range may run on into a neighbouring reservation. */
cu_result pages_unmap(struct gpu *gpu, cu_pointer address, size_t size)
{
    if (size == 0 || size > UINT64_MAX - address || !is_reserved(gpu, address) ||
        !is_reserved(gpu, address + size - 1))
        return gpu_misuse(gpu, CU_INVALID_VALUE, "%zu bytes at %#llx are not reserved", size,
                          address);
    if (cuts_mapping(gpu, address) || cuts_mapping(gpu, address + size))
        return gpu_misuse(gpu, CU_INVALID_VALUE, "%zu bytes at %#llx hold part of a handle", size,
                          address);
    for (struct tree_node *node;
         (node = tree_at_or_above(&gpu->mappings, address)) && node->key - address < size;)
        unmap_one(gpu, node, true);
    return CU_OK;
}

void pages_close(struct gpu *gpu, bool sweeps)
{
    while (gpu->mappings.root)
        unmap_one(gpu, gpu->mappings.root, sweeps);
    while (gpu->handles.root)
        (sweeps ? give_back
                : forget_handle)(gpu, CONTAINER_OF(gpu->handles.root, struct handle, by_name));
}
