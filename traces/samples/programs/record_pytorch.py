"""Records a memory snapshot of one job in workloads.py, under the current PYTORCH_CUDA_ALLOC_CONF.

Prints PyTorch's own figures as JSON. Needs a CUDA GPU, torchvision, transformers, torch_geometric.
"""
from __future__ import annotations

import argparse
import json
import os
import pickle
import random
from typing import Any

import torch
import workloads

MIB = 1 << 20


def shorten_paths(snapshot: dict[str, Any]) -> None:
    """Keeps the recording machine's folders out of the file."""
    entries = [entry for history in snapshot["device_traces"] for entry in history]
    blocks = [block for segment in snapshot["segments"] for block in segment["blocks"]]
    for holder in entries + blocks + snapshot["segments"]:
        for frame in holder.get("frames", ()):
            if os.path.isabs(frame["filename"]):
                _, in_package, rest = frame["filename"].partition("site-packages/")
                frame["filename"] = rest if in_package else os.path.basename(frame["filename"])


def leave_only(mebibytes: int) -> None:
    """Takes the rest of the device behind PyTorch's back, as another process would."""
    torch.cuda.synchronize()
    import cupy
    cupy.cuda.runtime.malloc(torch.cuda.mem_get_info()[0] - mebibytes * MIB)


def run(workload: str) -> tuple[bool, dict[str, Any]]:
    """Whether the job completed, and the snapshot at its end or at its failure."""
    random.seed(workload)
    torch.manual_seed(0)
    try:
        _kept = getattr(workloads, workload)(  # noqa: F841
            lambda: torch.cuda.memory._record_memory_history(stacks="python"))
        return True, torch.cuda.memory._snapshot()
    except torch.OutOfMemoryError:
        return False, torch.cuda.memory._snapshot()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload")
    parser.add_argument("snapshot")
    parser.add_argument("--limit", type=int, metavar="MIB", help="a per-process limit")
    parser.add_argument("--leave", type=int, metavar="MIB", help="fill the device but for this")
    arguments = parser.parse_args()
    if arguments.limit:
        total = torch.cuda.mem_get_info()[1]
        torch.cuda.set_per_process_memory_fraction(arguments.limit * MIB / total)
    if arguments.leave:
        leave_only(arguments.leave)

    completed, snapshot = run(arguments.workload)
    shorten_paths(snapshot)
    with open(arguments.snapshot, "wb") as file:
        pickle.dump(snapshot, file)
    stats = torch.cuda.memory_stats()
    print(json.dumps({"completed": completed, "peak_reserved": stats["reserved_bytes.all.peak"],
                      "device_calls": stats["num_device_alloc"] + stats["num_device_free"],
                      "retries": stats["num_alloc_retries"]}))


if __name__ == "__main__":
    main()
