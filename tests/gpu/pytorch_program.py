"""Run by `python -m allocsim_torch`, so the policy in ALLOCSIM_POLICY is installed."""
import os
import threading
import unittest

import allocsim_torch
import torch

MIB = 1 << 20


def filled(mebibytes, value):
    return torch.full((mebibytes * MIB,), value, dtype=torch.uint8, device="cuda")


def holds(tensor, value):
    return tensor.min().item() == tensor.max().item() == value


def stat(name):
    return allocsim_torch.memory_stats()[name]


class InsidePyTorch(unittest.TestCase):
    def setUp(self):
        holds(filled(1, 0), 0)
        torch.cuda.set_per_process_memory_fraction(1.0)
        torch.cuda.empty_cache()
        allocsim_torch.reset_peak_memory_stats()

    def cap(self, mebibytes):
        total = torch.cuda.mem_get_info()[1]
        torch.cuda.set_per_process_memory_fraction((stat("reserved") + mebibytes * MIB) / total)

    def test_peaks_and_empty_cache(self):
        requested, reserved = stat("requested"), stat("reserved")
        filled(300, 1)
        self.assertEqual(stat("peak_requested"), requested + 300 * MIB)
        self.assertEqual(stat("requested"), requested)
        torch.cuda.empty_cache()
        self.assertEqual(stat("reserved"), reserved)
        self.assertEqual(torch.empty(0, device="cuda").numel(), 0)

    def test_pytorchs_own_counters_follow_the_policy(self):
        before = torch.cuda.memory_allocated()
        filled(300, 1)
        self.assertEqual(torch.cuda.max_memory_allocated(), before + 300 * MIB)
        self.assertEqual(torch.cuda.max_memory_reserved(), stat("peak_reserved"))
        torch.cuda.reset_peak_memory_stats()
        self.assertEqual(torch.cuda.max_memory_allocated(), before)

    def test_out_of_memory_is_pytorchs_error_and_harms_nothing(self):
        with self.assertRaisesRegex(torch.OutOfMemoryError, "CUDA out of memory.*1.00 TiB"):
            filled(MIB, 1)
        self.cap(500)
        kept = filled(300, 2)
        with self.assertRaises(torch.OutOfMemoryError):
            filled(300, 3)
        self.assertTrue(holds(filled(100, 4), 4) and holds(kept, 2))

    def test_a_tensor_that_another_stream_reads_is_not_reused(self):
        side = torch.cuda.Stream()
        copy, source = filled(64, 0), filled(64, 7)
        torch.cuda.synchronize()
        with torch.cuda.stream(side):
            torch.cuda._sleep(500_000_000)
            copy.copy_(source)
        source.record_stream(side)
        del source
        others = [filled(64, 9) for _ in range(4)]
        torch.cuda.synchronize()
        self.assertTrue(holds(copy, 7) and holds(others[0], 9))

    def test_graph_capture_is_refused_and_harms_nothing(self):
        with self.assertRaisesRegex(RuntimeError, "CUDA graphs need"):
            with torch.cuda.graph(torch.cuda.CUDAGraph()):
                filled(1, 1)
        self.assertEqual(torch.rand(8, device="cuda").numel(), 8)

    def test_threads_on_streams_of_their_own(self):
        intact = []

        def churn(value):
            with torch.cuda.stream(torch.cuda.Stream()):
                for size in range(1, 40):
                    kept = filled(size, value)
                    filled(41 - size, 0)
                    intact.append(holds(kept, value))

        threads = [threading.Thread(target=churn, args=(value,)) for value in range(1, 5)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        self.assertEqual(intact, [True] * 4 * 39)

    @unittest.skipUnless(os.environ.get("ALLOCSIM_POLICY") == "paged", "only paged stitches")
    def test_a_stitched_tensor_follows_queued_work_on_its_pages(self):
        self.cap(560)
        teeth = [filled(60, value) for value in range(8)]
        total = torch.zeros_like(teeth[0])
        moves = stat("page_moves")
        torch.cuda._sleep(500_000_000)
        for tooth in teeth[1::2]:
            total += tooth
        del tooth, teeth[1::2]
        joined = filled(200, 100)
        self.assertGreater(stat("page_moves"), moves)
        self.assertTrue(holds(joined.cpu(), 100) and holds(total, 1 + 3 + 5 + 7))
        self.assertTrue(all(holds(tooth, 2 * i) for i, tooth in enumerate(teeth)))


unittest.main()
