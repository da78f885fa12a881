// A program to record that links CUDA's runtime statically, as nvcc does by default.
#include <cstdio>
#include <cstdlib>

static void must(cudaError_t result)
{
    if (result != cudaSuccess) {
        fprintf(stderr, "failed: %s\n", cudaGetErrorString(result));
        exit(99);
    }
}

int main()
{
    void *plain, *pitched, *ordered, *managed, *captured;
    cudaStream_t stream;
    cudaGraph_t graph;
    size_t pitch;

    must(cudaMalloc(&plain, 1000));
    must(cudaMallocPitch(&pitched, &pitch, 1000, 10));
    must(cudaStreamCreate(&stream));
    must(cudaMallocAsync(&ordered, 3000, stream));
    must(cudaFreeAsync(ordered, stream));
    must(cudaMallocManaged(&managed, 4096));

    must(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    must(cudaMallocAsync(&captured, 5000, stream));
    must(cudaFreeAsync(captured, stream));
    must(cudaStreamEndCapture(stream, &graph));

    must(cudaFree(plain));
    must(cudaDeviceReset());
    must(cudaMalloc(&plain, 7));
    return 0;
}
