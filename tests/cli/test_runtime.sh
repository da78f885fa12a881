#!/bin/bash
# Allocators that call CUDA themselves, on the simulated runtime.
# shellcheck source=tests/cli/harness.sh
. "$(dirname "$0")/harness.sh"
# shellcheck source=tests/gpu/calls.sh
. "$ROOT/tests/gpu/calls.sh"

POINTERS=$BUILD/tests/plugins/pointers.so

two_streams() {
    printf '%s\n' 'alloc 0 1000 stream=1' 'free 0' 'alloc 1 1000 stream=2' 'free 1' >a.trace
}

# adapt COMPILER SOURCE [ARGUMENT]...: builds mine.so.
adapt() {
    command -v "$1" >/dev/null || skip "there is no $1"
    "$1" -shared -fPIC -I"$ROOT/include" "$2" -o mine.so -L"$BUILD/runtime" \
        -Wl,-rpath,"$BUILD/runtime" -lallocsim-cuda "${@:3}"
}

# global_adapter BODY_OF_ALLOCATE: in C and C++ alike.
global_adapter() {
    cat <<END
#include <allocsim_cuda.h>
#ifdef __cplusplus
#include <stdexcept>
extern "C"
#endif
int cudaMalloc(void **, size_t), cudaFree(void *);
${2:-}
static void *get(void *self, size_t size, struct CUstream_st *stream) { void *pointer = 0; $1; }
static void put(void *self, void *pointer, size_t size, struct CUstream_st *stream) {}
ALLOCSIM_ADAPTER("mine", 0, ALLOCSIM_ONE_INSTANCE, 1, .allocate = get, .free = put);
END
}

test_each_call_is_answered_as_a_real_gpu_answered_it() {
    simulated_results_of_calls | diff "$VECTORS/cuda/calls.txt" -
}

test_calls_of_cuda_count_as_a_policys_do() {
    allocsim generate training --events 2000 --live 50 -o a.trace
    global_adapter 'return cudaMalloc(&pointer, size) ? 0 : pointer' |
        sed '/ put(/s/{}/{ cudaFree(pointer); }/' >mine.c
    adapt cc mine.c
    exits 0 allocsim replay a.trace -p direct -p ./mine.so --capacity 256MiB --refuse-call 7 --check --json
    field allocs failures first_failure peak_footprint device_allocs device_frees driver_ns >rows
    equal "$(wc -l <rows) $(uniq rows | wc -l)" '2 1' "$(cat rows): rows and distinct rows"
    holds '.[0].failures > 1'
}

test_events_and_waits_order_streams_for_the_checker() {
    two_streams
    exits 0 allocsim replay a.trace -p "$POINTERS:manner=waits|polls|ordered" --check --json
    equal "$(field device_allocs | xargs)" '1 1 1'
    exits 1 allocsim replay a.trace -p "$POINTERS:manner=hasty" --check
    contains err 'stream-reuse'
}

test_misuse_is_a_finding_that_names_the_call() {
    two_streams
    while IFS=: read -r manner text; do
        exits 1 allocsim replay a.trace -p "$POINTERS:manner=$manner"
        contains err "$text"
    done <<'END'
double_free:was freed already
dead_event:device-misuse: cudaStreamWaitEvent: the event was destroyed
capturing:device-misuse: cudaMalloc: it is not allowed while a stream is being captured
stray:outside-segment
END
}

test_a_call_that_is_not_simulated_is_named() {
    two_streams
    refuses 'it calls cudaMemset, which the simulated CUDA runtime lacks' \
        allocsim replay a.trace -p "$POINTERS:manner=memset"
    global_adapter 'return cudaNeverHeardOf()' 'void *cudaNeverHeardOf(void);' >mine.c
    adapt cc mine.c
    refuses 'cudaNeverHeardOf' allocsim replay a.trace -p ./mine.so
}

test_a_call_that_is_not_simulated_is_named_though_its_error_is_fatal() {
    two_streams
    global_adapter 'if (cudaMemset()) abort(); return 0' 'int cudaMemset(void); void abort(void);' >mine.c
    adapt cc mine.c
    refuses 'it calls cudaMemset' allocsim replay a.trace -p ./mine.so
}

test_a_block_that_a_kernel_could_not_use_is_a_finding() {
    echo 'alloc 0 3MiB' >a.trace
    global_adapter '
        int properties[8] = {1, 0, 1}, access[3] = {1, 0, FLAGS};
        size_t page = 2 << 20, handle, none = 0;
        cuMemAddressReserve(&pointer, 2 * page, none, none, none);
        for (size_t at = 0; at <= page; at += page) {
            cuMemCreate(&handle, page, properties, none);
            cuMemMap(pointer + at, page, none, handle, none);
        }
        cuMemSetAccess(pointer, PAGES * page, access, none + 1);
        return pointer' 'int cuMemAddressReserve(void **, size_t, size_t, size_t, size_t),
            cuMemCreate(size_t *, size_t, int *, size_t), cuMemSetAccess(void *, size_t, int *, size_t),
            cuMemMap(void *, size_t, size_t, size_t, size_t);' >paged.c
    global_adapter 'cudaMallocAsync(&pointer, size - SHORT, 0); if (FREED) cudaFreeAsync(pointer, 0);
        return pointer' 'int cudaMallocAsync(void **, size_t, void *), cudaFreeAsync(void *, void *);' >pooled.c
    while read -r source first second rule; do
        adapt cc "$source" "$first" "$second"
        exits $((${#rule} > 0)) allocsim replay a.trace -p ./mine.so
        [ -z "$rule" ] || contains err "$rule"
    done <<'END'
paged.c -DPAGES=2 -DFLAGS=3
paged.c -DPAGES=1 -DFLAGS=3 unmapped: cuMemSetAccess
paged.c -DPAGES=2 -DFLAGS=1 unmapped: cuMemSetAccess
pooled.c -DSHORT=0 -DFREED=0
pooled.c -DSHORT=1 -DFREED=0 outside-segment
pooled.c -DSHORT=0 -DFREED=1 outside-segment
END
}

# Each pass over the trace is a run of its own, in one process.
test_what_allocators_ask_before_they_allocate_is_answered() {
    two_streams
    cat >asks.h <<'END'
#include <assert.h>
int cudaGetLastError(void), cudaSetDevice(int), cudaGetDeviceProperties(void *, int);
int cuDevicePrimaryCtxRetain(void **, int), cuCtxSetCurrent(void *), cuCtxGetCurrent(void **);
int cuCtxPushCurrent_v2(void *), cuCtxPopCurrent_v2(void **), cudaStreamQuery(void *);
int cudaDeviceSynchronize(void);
void *__cudaRegisterFatBinary(void *);

__attribute__((constructor)) static void start(void)
{
    __cudaRegisterFatBinary(0);
    assert(!cudaFree(0) && !cudaDeviceSynchronize());
}

static void ask(void *stream)
{
    static int visits;
    int properties[256], polls = 0;
    void *context, *seen;

    assert(visits++ || !cudaGetLastError());
    assert(cudaSetDevice(99));
    assert(!cudaGetDeviceProperties(properties, 0));
    assert(properties[308 / 4] == 32 && properties[360 / 4] == 9 && properties[368 / 4] == 512);
    assert(!cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(0));
    assert(!cuCtxPushCurrent_v2(context) && !cuCtxGetCurrent(&seen) && seen == context);
    assert(!cuCtxPopCurrent_v2(&seen) && seen == context && !cuCtxGetCurrent(&seen) && !seen);
    while (cudaStreamQuery(stream))
        polls++;
    assert(polls > 1 && polls < 100);
}
END
    global_adapter 'ask(stream); return cudaMalloc(&pointer, size) ? 0 : pointer' '#include "asks.h"' >mine.c
    adapt cc mine.c
    exits 0 allocsim replay a.trace -p ./mine.so
}

test_a_free_that_takes_no_stream_may_say_so() {
    printf '%s\n' 'alloc 0 1000' 'free 0 stream=1' 'alloc 1 1000' >a.trace
    global_adapter 'static void *one; if (!one) cudaMalloc(&one, size); return one' |
        sed 's/ALLOCSIM_ONE_INSTANCE/& | ALLOCSIM_HONOURS_STREAMS/; s/= put/&, .frees_on_own_stream = OWN/' >mine.c
    adapt cc mine.c -DOWN=true
    exits 0 allocsim replay a.trace -p ./mine.so --check
    adapt cc mine.c -DOWN=false
    exits 1 allocsim replay a.trace -p ./mine.so --check
    contains err 'stream-reuse'
}

test_an_exception_from_create_is_a_refusal_if_memory_ran_out() {
    two_streams
    global_adapter 'return 0' 'static void *make(const allocsim_value *) {
        void *pool; cudaMalloc(&pool, 4 << 20); throw std::runtime_error("no pool"); }' |
        sed 's/.allocate =/.create = make, &/' >mine.cpp
    adapt c++ mine.cpp
    refuses 'create threw: no pool' allocsim replay a.trace -p ./mine.so
    exits 0 allocsim replay a.trace -p ./mine.so --capacity 2MiB --json
    equal "$(field failures)" 2
}

test_the_blocks_that_are_left_are_freed_newest_first() {
    printf '%s\n' 'alloc 0 1' 'alloc 1 2' >a.trace
    global_adapter 'cudaMalloc(&pointer, size); top++; return pointer' 'static size_t top;' |
        sed '/ put(/s/{}/{ if (size != top--) __builtin_trap(); }/' >mine.c
    adapt cc mine.c
    exits 0 allocsim replay a.trace -p ./mine.so
}

test_it_never_runs_on_a_real_device() {
    two_streams
    LD_LIBRARY_PATH=$BUILD/rig refuses 'needs --device sim' \
        allocsim replay a.trace -p "$POINTERS" --device cuda
}

# The library stands for the real libcudart, and would end the process.
test_a_library_that_was_linked_with_cudart_gets_the_simulated_one() {
    two_streams
    mkdir vendor
    echo 'void abort(void); int cudaMalloc(void) { abort(); } int cudaFree(void) { abort(); }' >cudart.c
    echo 'int cudaMalloc(void **, unsigned long); void *take(unsigned long size) {
          void *pointer; return cudaMalloc(&pointer, size) ? 0 : pointer; }' >heap.c
    global_adapter 'return take(size)' 'void *take(size_t);' |
        sed '/ put(/s/{}/{ cudaFree(pointer); }/' >mine.c
    for name in libcudart.so.{11.0,12,13}; do
        echo "$name { global: *; };" >names.map
        cc -shared -fPIC cudart.c -Wl,-soname,"$name",--version-script,names.map -o "vendor/$name"
        cc -shared -fPIC heap.c "vendor/$name" -Wl,--disable-new-dtags,-rpath,"$PWD/vendor" -o libheap.so
        adapt cc mine.c "$PWD/libheap.so"
        exits 0 allocsim replay a.trace -p ./mine.so --check --json
        equal "$(field device_allocs device_frees)" '2 2'
    done
}

test_the_example_is_new_in_each_of_the_runs_that_fit_makes() {
    printf '%s\n' 'alloc 0 4MiB' 'free 0' 'alloc 1 4MiB' 'free 1' 'alloc 2 6MiB' >a.trace
    adapt c++ "$ROOT/examples/cuda_cache.cpp" -std=c++17
    exits 0 allocsim fit a.trace -p ./mine.so --json
    equal "$(field min_capacity)" $((10 << 20))
    exits 0 allocsim replay a.trace -p ./mine.so --capacity 8MiB --check --json
    equal "$(field failures first_failure)" '1 2'
}

test_a_singleton_in_an_inline_function_is_new_in_each_pass() {
    two_streams
    global_adapter 'if (!heap().base) cudaMalloc(&heap().base, 4096);
                    return (char *)heap().base + (heap().used += size) - size' \
        'struct state { void *base; size_t used; }; inline state &heap() { static state one; return one; }' \
        >mine.cpp
    adapt c++ mine.cpp
    exits 0 allocsim replay a.trace -p ./mine.so --check
}

test_global_state_in_another_library_is_refused_with_what_to_do() {
    two_streams
    echo 'void *take(void) { return 0; }' >heap.c
    cc -shared -fPIC heap.c -o libheap.so
    global_adapter 'return take()' 'void *take(void);' >mine.c
    adapt cc mine.c "$PWD/libheap.so"
    refuses 'link that statically' allocsim replay a.trace -p ./mine.so
}

test_an_exception_that_is_no_refusal_is_a_finding() {
    two_streams
    global_adapter 'cudaFree(0); throw std::logic_error("the free list is\nbent")' >mine.cpp
    adapt c++ mine.cpp
    exits 1 allocsim replay a.trace -p ./mine.so
    contains err 'exception: the free list is'
}

run_tests
