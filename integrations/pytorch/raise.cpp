// Turns the library's failures into PyTorch's exceptions, which C cannot throw.
// allocsim_torch.py compiles it against the PyTorch that is running.
#include <c10/util/Exception.h>

#include "library.h"

// PyTorch would take a null result for a valid tensor.
extern "C" ALLOCSIM_EXPORT void *allocsim_torch_alloc_or_raise(size_t size, int device,
                                                               void *stream)
{
    void *address = allocsim_torch_alloc(size, device, stream);

    if (address || size == 0)
        return address;
    // Libraries that retry with a smaller batch look for these first words.
    TORCH_CHECK_WITH(OutOfMemoryError, !allocsim_torch_was_out_of_memory(),
                     "CUDA out of memory. GPU ", device, ": ", allocsim_torch_error());
    TORCH_CHECK(false, "allocsim: GPU ", device, ": ", allocsim_torch_error());
}

// Stands for the hook that opens a private pool. It never looks at the hook's arguments.
extern "C" ALLOCSIM_EXPORT void allocsim_torch_refuse_pool()
{
    TORCH_CHECK(false, "allocsim: CUDA graphs and memory pools need PyTorch's own allocator");
}
