/* Holds our declarations of CUDA against NVIDIA's headers. Skipped where those are absent. */
#include "sim/devices/cuda/api.h"
#include "tests/support/testing.h"

#if __has_include(<cuda.h>)
#include <cuda.h>

#define SAME_SIZE(ours, real) assert_int_equal(sizeof(ours), sizeof(real))
#define SAME_MEMBER(ours, member, real, real_member)                           \
    do {                                                                       \
        assert_int_equal(offsetof(ours, member), offsetof(real, real_member)); \
        SAME_SIZE(((ours *)0)->member, ((real *)0)->real_member);              \
    } while (0)
#define SAME_VALUE(name, real_name, value) assert_int_equal(name, real_name);
#define SAME_TYPE(name, symbol, ...) \
    require(__builtin_types_compatible_p(__typeof__(symbol), cu_result(__VA_ARGS__)));

TEST(cuda_constants){CU_CONSTANTS(SAME_VALUE)}

TEST(cuda_structures)
{
    SAME_SIZE(cu_handle_properties, CUmemAllocationProp);
    SAME_MEMBER(cu_handle_properties, type, CUmemAllocationProp, type);
    SAME_MEMBER(cu_handle_properties, location.type, CUmemAllocationProp, location.type);
    SAME_MEMBER(cu_handle_properties, location.id, CUmemAllocationProp, location.id);
    SAME_SIZE(cu_pool_properties, CUmemPoolProps);
    SAME_MEMBER(cu_pool_properties, type, CUmemPoolProps, allocType);
    SAME_MEMBER(cu_pool_properties, location, CUmemPoolProps, location);
    SAME_SIZE(cu_access, CUmemAccessDesc);
    SAME_MEMBER(cu_access, location, CUmemAccessDesc, location);
    SAME_MEMBER(cu_access, flags, CUmemAccessDesc, flags);
    SAME_SIZE(cu_copy, CUDA_MEMCPY3D);
    SAME_MEMBER(cu_copy, from.memory_type, CUDA_MEMCPY3D, srcMemoryType);
    SAME_MEMBER(cu_copy, from.device, CUDA_MEMCPY3D, srcDevice);
    SAME_MEMBER(cu_copy, from.pitch, CUDA_MEMCPY3D, srcPitch);
    SAME_MEMBER(cu_copy, from.height, CUDA_MEMCPY3D, srcHeight);
    SAME_MEMBER(cu_copy, to.device, CUDA_MEMCPY3D, dstDevice);
    SAME_MEMBER(cu_copy, width, CUDA_MEMCPY3D, WidthInBytes);
    SAME_MEMBER(cu_copy, height, CUDA_MEMCPY3D, Height);
    SAME_MEMBER(cu_copy, depth, CUDA_MEMCPY3D, Depth);
}

/* The structures have been compared above, so from here on they stand for each other. */
#define cu_handle_properties CUmemAllocationProp
#define cu_pool_properties CUmemPoolProps
#define cu_access CUmemAccessDesc
#define cu_copy CUDA_MEMCPY3D

TEST(cuda_functions){CU_FUNCTIONS(SAME_TYPE)}

#define WITH_HEADERS(test) cmocka_unit_test(test)
#else
TEST(lacks_headers)
{
    skip();
}

#define WITH_HEADERS(test) ((struct CMUnitTest){.name = #test, .test_func = lacks_headers})
#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_HEADERS(cuda_constants),
        WITH_HEADERS(cuda_structures),
        WITH_HEADERS(cuda_functions),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
