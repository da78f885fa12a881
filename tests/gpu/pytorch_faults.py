"""Shows on a real GPU whether this PyTorch has the faults that docs/torch.md lists for the newest.

It prints what it sees and judges nothing, since that depends on the release. It fills the GPU for
a few seconds. torch_faults_program.c has the faults of older releases.
"""
import contextlib
import os
import subprocess
import sys
import threading

MIB = 1 << 20


@contextlib.contextmanager
def other_thread_in_a_pool():
    pool, inside, done = torch.cuda.MemPool(), threading.Event(), threading.Event()

    def wait_inside():
        with torch.cuda.use_mem_pool(pool):
            inside.set()
            done.wait()

    thread = threading.Thread(target=wait_inside, daemon=True)
    thread.start()
    assert inside.wait(10)
    yield
    done.set()
    thread.join()


def value_copied_late(while_recording):
    source, side = torch.ones(MIB, device="cuda"), torch.cuda.Stream()
    copy = torch.full_like(source, 2).copy_(source)
    torch.cuda._sleep(1)  # loading a kernel would synchronise
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        torch.cuda._sleep(400_000_000)
        copy.copy_(source)
    with while_recording:
        source.record_stream(side)
        del source
    later = [torch.full_like(copy, 2) for _ in range(4)]
    torch.cuda.synchronize()
    del later
    return copy[0].item()


def forgotten_stream():
    return (f"a copy of 1 holds {value_copied_late(contextlib.nullcontext())}, and with "
            f"another thread in a pool {value_copied_late(other_thread_in_a_pool())}")


def reserved_gib():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[0]) * os.sysconf("SC_PAGE_SIZE") >> 30


def lost_addresses():
    total, before = torch.cuda.mem_get_info()[1], reserved_gib()
    with contextlib.suppress(torch.cuda.OutOfMemoryError):
        torch.empty(2 * total, dtype=torch.uint8, device="cuda")
    torch.cuda.empty_cache()
    return f"one refusal leaves {reserved_gib() - before} GiB of addresses reserved"


SETTINGS = {"forgotten_stream": "", "lost_addresses": "expandable_segments:True"}

if len(sys.argv) == 1:
    for name, conf in SETTINGS.items():
        subprocess.run([sys.executable, __file__, name],
                       env={**os.environ, "PYTORCH_CUDA_ALLOC_CONF": conf})
else:
    import torch

    print(f"{sys.argv[1]}, PyTorch {torch.__version__}: {globals()[sys.argv[1]]()}")
