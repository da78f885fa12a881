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
