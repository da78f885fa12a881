#!/bin/bash
# Policies inside real PyTorch. Whoever sources it defines need_cuda.

inside_pytorch() {
    need_cuda
    python3 -c 'import torch' 2>/dev/null || skip "no PyTorch"
    [ ! -e "$BUILD/liballocsim-torch.so" ] || export ALLOCSIM_TORCH_LIBRARY=$BUILD/liballocsim-torch.so
    ALLOCSIM_POLICY=$1 PYTHONPATH=$ROOT/integrations/pytorch \
        python3 -m allocsim_torch "$ROOT/tests/gpu/pytorch_program.py"
}

test_paged_inside_pytorch() {
    inside_pytorch paged
}

test_tlsf_inside_pytorch() {
    inside_pytorch tlsf
}
