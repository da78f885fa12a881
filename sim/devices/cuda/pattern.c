/* Fills and inspects on the GPU, with a kernel that the driver compiles for its card. */
#include "sim/devices/cuda/state.h"

enum {
    THREADS_PER_BLOCK = 256,
    MOST_BLOCKS = 8192
};

/* Each thread takes every nth word. `mask` has the bytes of a word that lie in [begin, end). */
static const char kernel_source[] =
    ".version 6.0\n"
    ".target sm_50\n"
    ".address_size 64\n"
    ".visible .global .align 8 .u64 damage;\n"
    ".visible .entry pattern(.param .u64 base_, .param .u64 begin_, .param .u64 end_,\n"
    "                        .param .u64 seed_, .param .u64 fills_)\n"
    "{\n"
    "    .reg .b64 base, begin, end, seed, index, step, at, place, word, found, mask, t;\n"
    "    .reg .b32 x, y, bits;\n"
    "    .reg .pred fills, p;\n"
    "    ld.param.u64 base, [base_];\n"
    "    ld.param.u64 begin, [begin_];\n"
    "    ld.param.u64 end, [end_];\n"
    "    ld.param.u64 seed, [seed_];\n"
    "    ld.param.u64 t, [fills_];\n"
    "    setp.ne.u64 fills, t, 0;\n"
    "    mov.u32 x, %ntid.x;\n"
    "    mov.u32 y, %nctaid.x;\n"
    "    mul.wide.u32 step, x, y;\n"
    "    mov.u32 y, %ctaid.x;\n"
    "    mov.u32 bits, %tid.x;\n"
    "    mad.lo.u32 x, x, y, bits;\n"
    "    cvt.u64.u32 index, x;\n"
    "    shr.u64 t, begin, 3;\n"
    "    add.u64 index, index, t;\n"
    "next:\n"
    "    shl.b64 at, index, 3;\n"
    "    setp.ge.u64 p, at, end;\n"
    "    @p ret;\n"
    "    add.u64 word, seed, index;\n"
    "    mul.lo.u64 word, word, 0x9e3779b97f4a7c15U;\n"
    "    shr.u64 t, word, 32;\n"
    "    xor.b64 word, word, t;\n"
    "    add.u64 index, index, step;\n"
    "    add.u64 place, base, at;\n"

    "    max.u64 t, begin, at;\n"
    "    sub.u64 t, t, at;\n"
    "    cvt.u32.u64 bits, t;\n"
    "    shl.b32 bits, bits, 3;\n"
    "    mov.b64 mask, -1;\n"
    "    shl.b64 mask, mask, bits;\n"
    "    sub.u64 t, end, at;\n"
    "    min.u64 t, t, 8;\n"
    "    cvt.u32.u64 bits, t;\n"
    "    mad.lo.s32 bits, bits, -8, 64;\n"
    "    mov.b64 t, -1;\n"
    "    shr.u64 t, t, bits;\n"
    "    and.b64 mask, mask, t;\n"

    "    setp.eq.and.s64 p, mask, -1, fills;\n"
    "    @p st.global.u64 [place], word;\n"
    "    @p bra next;\n"
    "    ld.global.u64 found, [place];\n"
    "    xor.b64 t, found, word;\n"
    "    and.b64 t, t, mask;\n"
    "    setp.eq.u64 p, t, 0;\n"
    "    @p bra next;\n"
    "    xor.b64 found, found, t;\n"
    "    @fills st.global.u64 [place], found;\n"
    "    @fills bra next;\n"

    "    brev.b64 t, t;\n"
    "    clz.b64 bits, t;\n"
    "    shr.u32 bits, bits, 3;\n"
    "    cvt.u64.u32 t, bits;\n"
    "    add.u64 t, t, at;\n"
    "    red.global.min.u64 [damage], t;\n"
    "    ret;\n"
    "}\n";

static allocsim_status clear_damage(struct cuda *cuda)
{
    const uint64_t none = PATTERN_INTACT;

    return CUDA_CALL(cuda, upload, cuda->pattern_damage, &none, sizeof none);
}

static allocsim_status load_kernel(struct cuda *cuda)
{
    size_t size;

    if (!cuda->pattern_module)
        TRY(CUDA_CALL(cuda, module_load, &cuda->pattern_module, kernel_source));
    TRY(CUDA_CALL(cuda, module_global, &cuda->pattern_damage, &size, cuda->pattern_module,
                  "damage"));
    TRY(clear_damage(cuda));
    return CUDA_CALL(cuda, module_function, &cuda->pattern_kernel, cuda->pattern_module, "pattern");
}

static allocsim_status launch(struct cuda *cuda, uint64_t base, struct pattern pattern,
                              uint64_t fills)
{
    uint64_t words = (pattern.end - pattern.begin) / sizeof(uint64_t);
    unsigned blocks = (unsigned)size_min(words / THREADS_PER_BLOCK + 1, MOST_BLOCKS);
    void *arguments[] = {&base, &pattern.begin, &pattern.end, &pattern.seed, &fills};

    if (!cuda->pattern_kernel)
        TRY(load_kernel(cuda));
    TRY(cuda_synchronize(&cuda->driver));
    return CUDA_CALL(cuda, launch, cuda->pattern_kernel, blocks, 1, 1, THREADS_PER_BLOCK, 1, 1, 0,
                     NULL, arguments, NULL);
}

allocsim_status cuda_fill(struct driver *driver, const struct driver_memory *memory,
                          const struct pattern *pattern)
{
    TRY(launch(cuda_of(driver), memory->address, *pattern, true));
    return cuda_synchronize(driver);
}

allocsim_status cuda_inspect(struct driver *driver, const struct driver_memory *memory,
                             const struct pattern *pattern, uint64_t *damage)
{
    struct cuda *cuda = cuda_of(driver);

    TRY(launch(cuda, memory->address, *pattern, false));
    TRY(CUDA_CALL(cuda, download, damage, cuda->pattern_damage, sizeof *damage));
    return *damage == PATTERN_INTACT ? ALLOCSIM_OK : clear_damage(cuda);
}
