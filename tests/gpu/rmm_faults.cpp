// Shows on a real GPU whether an RMM has the faults that docs/runtime.md lists. It judges nothing.
// Built with -fsanitize=thread, it also reports the arena's race.
#include "examples/rmm.hpp"

#include <chrono>
#include <cstdio>
#include <thread>

namespace
{

constexpr size_t mebibyte = 1 << 20;

void check(cudaError_t result)
{
    if (result != cudaSuccess)
        throw std::runtime_error(cudaGetErrorString(result));
}

cudaStream_t new_stream()
{
    cudaStream_t stream = nullptr;

    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

void linger(void *)
{
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
}

// One stream writes 1 late and frees its block. Another then writes 2 into a block of its own.
int value_of_new_block(bool third_stream_merges)
{
    pool resource(upstream, 0);
    cudaStream_t late = new_stream(), prompt = new_stream(), third = new_stream();
    void *old_block = allocate<pool>(&resource, 1, late);
    unsigned char value = 0;

    check(cudaMemset(old_block, 0, 1)); // the first one may wait for the whole device
    check(cudaDeviceSynchronize());
    check(cudaLaunchHostFunc(late, linger, nullptr));
    check(cudaMemsetAsync(old_block, 1, 1, late));
    release<pool>(&resource, old_block, 1, late);
    if (third_stream_merges)
        allocate<pool>(&resource, 1024, third);

    void *new_block = allocate<pool>(&resource, 1, prompt);

    check(cudaMemsetAsync(new_block, 2, 1, prompt));
    check(cudaDeviceSynchronize());
    check(cudaMemcpy(&value, new_block, 1, cudaMemcpyDeviceToHost));
    return value;
}

template <class resource> void ask(const char *name, resource &from, size_t size)
{
    try {
        printf("%s: %zu bytes are granted at %p\n", name, size,
               allocate<resource>(&from, size, nullptr));
    } catch (const std::exception &thrown) {
        printf("%s: %zu bytes: %s\n", name, size, thrown.what());
    }
}

void wrapped_sizes()
{
    pool small_pool(upstream, 0, 100 * mebibyte);
    arena small_arena(upstream, 4 * mebibyte);

    ask("pool", small_pool, SIZE_MAX - 211);
    ask("arena", small_arena, SIZE_MAX - 211);
}

// A refused request makes the arena wait for the device and then walk its map. Meanwhile another
// thread adds a stream to that map.
void walk_beside_a_new_stream()
{
    arena resource(upstream, 4 * mebibyte);
    cudaStream_t stream = new_stream();

    for (int i = 0; i < 2; i++)
        check(cudaLaunchHostFunc(stream, linger, nullptr));

    std::thread newcomer([&] {
        linger(nullptr);
        allocate<arena>(&resource, 1, stream);
    });

    ask("arena", resource, 16 * mebibyte);
    newcomer.join();
}

} // namespace

int main()
{
    try {
        printf("pool: a block of 2 holds %d, and after a third stream's request %d\n",
               value_of_new_block(false), value_of_new_block(true));
        wrapped_sizes();
        walk_beside_a_new_stream();
    } catch (const std::exception &thrown) {
        fprintf(stderr, "%s\n", thrown.what());
        return 2;
    }
}
