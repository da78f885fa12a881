"""What allocsim_torch.install() does before it compiles anything."""
import os
import runpy
import sys
import unittest
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

SOURCE = Path(__file__).parents[2] / "integrations/pytorch/allocsim_torch.py"
NVML_CHECK = "PYTORCH_NVML_BASED_CUDA_CHECK"


class Utils:
    """Importing cpp_extension calls cuda.is_available(), which starts CUDA unless it asks NVML."""

    @property
    def cpp_extension(self):
        raise RuntimeError("asked NVML" if os.environ.get(NVML_CHECK) == "1" else "started CUDA")


def install_in(release, cuda="13.0", has_started=False):
    torch = SimpleNamespace(__version__=release, version=SimpleNamespace(cuda=cuda),
                            cuda=SimpleNamespace(is_initialized=lambda: has_started))
    with mock.patch.dict(sys.modules, {"torch": torch, "torch.utils": Utils()}):
        runpy.run_path(str(SOURCE))["install"]()


class Install(unittest.TestCase):
    def test_an_old_release_is_named(self):
        for release in ("2.4.1+cu121", "1.13.1"):
            with self.assertRaisesRegex(RuntimeError, f"2.5 or later, and this is {release[:5]}"):
                install_in(release)

    def test_later_releases_get_to_the_next_check(self):
        for release in ("2.5.0", "2.10.0a0+b558c98.nv25.11", "3.0.0.dev20270101"):
            with self.assertRaisesRegex(RuntimeError, "before anything uses the GPU"):
                install_in(release, has_started=True)

    def test_the_program_can_still_choose_its_gpus_and_fork(self):
        for setting in ({}, {NVML_CHECK: "0"}):
            environment = {"ALLOCSIM_TORCH_LIBRARY": __file__, **setting}
            with mock.patch.dict(os.environ, environment, clear=True), mock.patch("ctypes.CDLL"):
                with self.assertRaisesRegex(RuntimeError, "asked NVML"):
                    install_in("2.11.0")
                self.assertEqual(dict(os.environ), environment)

    def test_a_build_without_cuda_is_named(self):
        with self.assertRaisesRegex(RuntimeError, "built for CUDA"):
            install_in("2.11.0+rocm7.1", cuda=None)
