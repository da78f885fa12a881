/* The stand-in's GPUs and contexts. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/stand_in/stand_in.h"

struct CUctx_st {
    int device;
};

struct stand_in stand_in;
static struct CUctx_st contexts[] = {{0}, {1}};
static _Thread_local cu_context current;

void *object_new(size_t size)
{
    void *object = calloc(1, size);

    if (!object)
        abort();
    stand_in.objects++;
    return object;
}

cu_result object_delete(void *object)
{
    DEMAND(object);
    stand_in.objects--;
    free(object);
    return CU_OK;
}

cu_context current_context(void)
{
    return current;
}

cu_result cuInit(unsigned flags)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");

    MAY_FAIL();
    DEMAND(flags == 0);
    inject();
    return visible && !visible[0] ? CU_NO_DEVICE : CU_OK;
}

cu_result cuGetErrorString(cu_result result, const char **text)
{
    *text = result == CU_OUT_OF_MEMORY ? "out of memory" : "invalid argument";
    return CU_OK;
}

cu_result cuDeviceGetCount(int *count)
{
    MAY_FAIL();
    *count = COUNT_OF(contexts);
    return CU_OK;
}

cu_result cuDeviceGet(int *device, int ordinal)
{
    MAY_FAIL();
    DEMAND((size_t)ordinal < COUNT_OF(contexts));
    *device = ordinal;
    return CU_OK;
}

cu_result cuDeviceGetName(char *name, int size, int device)
{
    MAY_FAIL();
    snprintf(name, (size_t)size, "Stand-in GPU %d", device);
    return CU_OK;
}

cu_result cuDeviceTotalMem_v2(size_t *total, int device)
{
    (void)device;
    MAY_FAIL();
    *total = getenv("STAND_IN_SEEMS_SMALL") ? 32 * MIB : STAND_IN_TOTAL;
    return CU_OK;
}

cu_result cuDeviceGetAttribute(int *value, unsigned attribute, int device)
{
    MAY_FAIL();
    DEMAND(attribute == CU_MAX_PITCH || attribute == CU_HAS_MAPPING || attribute == CU_HAS_POOLS);
    /* The second GPU is an old one, with neither page mapping nor pools. */
    *value = attribute == CU_MAX_PITCH ? (int)STAND_IN_MAX_PITCH : device == 0;
    return CU_OK;
}

cu_result cuDeviceCanAccessPeer(int *can, int device, int peer)
{
    MAY_FAIL();
    *can = device != peer;
    return CU_OK;
}

cu_result cuDevicePrimaryCtxRetain(cu_context *context, int device)
{
    MAY_FAIL();
    *context = &contexts[device];
    return CU_OK;
}

cu_result cuCtxGetCurrent(cu_context *context)
{
    *context = current;
    return CU_OK;
}

cu_result cuCtxSetCurrent(cu_context context)
{
    MAY_FAIL();
    current = context;
    return CU_OK;
}

cu_result cuCtxGetDevice(int *device)
{
    MAY_FAIL();
    DEMAND(current);
    *device = current->device;
    return CU_OK;
}

cu_result cuPointerGetAttribute(void *value, unsigned attribute, cu_pointer address)
{
    DEMAND(attribute == CU_POINTER_DEVICE && address);
    return cuCtxGetDevice(value);
}

cu_result cuMemGetInfo_v2(size_t *available, size_t *total)
{
    MAY_FAIL();
    *total = STAND_IN_TOTAL;
    *available = STAND_IN_TOTAL - stand_in.used;
    return CU_OK;
}
