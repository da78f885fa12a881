"""Runs an allocsim policy as PyTorch's CUDA allocator.

    import allocsim_torch
    allocsim_torch.install()    # before anything uses the GPU; the policy is $ALLOCSIM_POLICY

or, with no change to the program:

    ALLOCSIM_POLICY=paged python -m allocsim_torch train.py ARGUMENTS
"""
from __future__ import annotations

import ctypes
import functools
import os
import re
import runpy
import shlex
import sys
from pathlib import Path
from types import ModuleType

import torch

_HERE = Path(__file__).resolve().parent
if (_HERE / "allocsim/prefix").is_dir():  # in the wheel, this file stands beside the package
    _HERE /= "allocsim/prefix/share/allocsim/integrations/pytorch"
_ROOT = _HERE.parents[1]
_OLDEST_RELEASE = (2, 5)
_VISITOR = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_uint64)


def _library_path() -> str:
    named = os.environ.get("ALLOCSIM_TORCH_LIBRARY")
    usual = [_ROOT / folder / "liballocsim-torch.so" for folder in ("build", "../../lib/allocsim")]
    for path in [Path(named)] if named else usual:
        if path.is_file():
            return str(path.resolve())
    raise FileNotFoundError(f"allocsim: {named or usual[0]} is missing: run make, or name the "
                            "library in ALLOCSIM_TORCH_LIBRARY")


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(_library_path())
    library.allocsim_torch_choose.restype = ctypes.c_bool
    library.allocsim_torch_error.restype = ctypes.c_char_p
    return library


def _check_pytorch() -> None:
    release = tuple(int(part) for part in torch.__version__.split(".")[:2])
    if release < _OLDEST_RELEASE:
        raise RuntimeError("allocsim: install() needs PyTorch {}.{} or later, and this is {}"
                           .format(*_OLDEST_RELEASE, torch.__version__))
    if not torch.version.cuda:
        raise RuntimeError("allocsim: install() needs a PyTorch that was built for CUDA, "
                           f"and {torch.__version__} was not")
    if torch.cuda.is_initialized():
        raise RuntimeError("allocsim: call install() before anything uses the GPU")


def _cuda_headers(toolkit: str | None) -> list[str]:
    """Those of PyTorch's own wheels come first. Of the wheels for CUDA 12, only Triton has crt/."""
    packages = Path(torch.__file__).parents[1]
    folders = [*packages.glob("nvidia/cu[0-9]*/include"), packages / "nvidia/cuda_runtime/include",
               packages / "triton/backends/nvidia/include",
               *Path(sys.prefix).glob("targets/*/include"),
               *([Path(toolkit, "include")] if toolkit else [])]
    for header in ("cuda_runtime_api.h", "crt/host_config.h"):
        if not any((folder / header).is_file() for folder in folders):
            raise FileNotFoundError(f"allocsim: CUDA's header {header} is missing: set CUDA_HOME, "
                                    "or install triton or conda's cuda-cudart-dev")
    return [str(folder) for folder in folders if folder.is_dir()]


def _import_builder() -> ModuleType:
    """It looks for a GPU. To ask CUDA would settle CUDA_VISIBLE_DEVICES, and spoil it for forks."""
    switch = "PYTORCH_NVML_BASED_CUDA_CHECK"
    before = os.environ.get(switch)
    os.environ[switch] = "1"
    try:
        from torch.utils import cpp_extension
        return cpp_extension
    finally:
        if before is None:
            del os.environ[switch]
        else:
            os.environ[switch] = before


def _build_allocator() -> str:
    """Compiles allocator.cpp, unless PyTorch's cache of extensions has it."""
    cpp_extension = _import_builder()
    # The cache would not notice another PyTorch in the same place.
    name = "allocsim_" + re.sub(r"\W", "_", f"{torch.__version__}_{torch.version.git_version[:8]}")
    headers = [str(_ROOT / "include"), *_cuda_headers(cpp_extension.CUDA_HOME)]
    return cpp_extension.load(
        name, [str(_HERE / "allocator.cpp")], extra_cflags=["-O2", "-fno-plt"],
        extra_include_paths=headers, extra_ldflags=[shlex.quote(_library_path()), "-lc10_cuda"],
        with_cuda=False, is_python_module=False)


def install(policy: str | None = None) -> None:
    """Makes `policy` the allocator of every GPU. The default is $ALLOCSIM_POLICY, or "paged"."""
    _check_pytorch()
    library, allocator = _library(), ctypes.CDLL(_build_allocator())
    if not library.allocsim_torch_choose(os.fsencode(policy) if policy else None):
        raise ValueError("allocsim: " + os.fsdecode(library.allocsim_torch_error()))
    allocator.allocsim_torch_install()


def _index_of(device: torch.device | str | int | None) -> int:
    return torch.cuda._utils._get_device_index(device, optional=True)


def memory_stats(device: torch.device | str | int | None = None) -> dict[str, int]:
    """Bytes and counts, named as in `allocsim replay --json`. Empty for an unused GPU."""
    found: dict[str, int] = {}
    visit = _VISITOR(lambda _, name, value: found.update({name.decode(): value}))
    _library().allocsim_torch_statistics(_index_of(device), visit, None)
    return found


def reset_peak_memory_stats(device: torch.device | str | int | None = None) -> None:
    """Lowers each peak of memory_stats to its current value."""
    _library().allocsim_torch_reset_peaks(_index_of(device))


def _run_script() -> None:
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit("usage: ALLOCSIM_POLICY=POLICY python -m allocsim_torch SCRIPT [ARGUMENT...]")
    install()
    del sys.argv[0]
    sys.path.insert(0, str(Path(sys.argv[0]).resolve().parent))
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    _run_script()
