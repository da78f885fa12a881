"""Clusters random point clouds of changing size, and solves a Poisson problem for each.

    allocsim record -o cupy_analysis.trace.zst -- python cupy_analysis.py
"""
import time

import cupy
import numpy


def k_means(points: cupy.ndarray, count: int) -> cupy.ndarray:
    centres = points[:count].copy()
    for _ in range(12):
        distances = ((points[:, None, :] - centres[None, :, :]) ** 2).sum(axis=2)
        members = (distances.argmin(axis=1)[:, None] == cupy.arange(count)).astype(points.dtype)
        centres = members.T @ points / cupy.maximum(members.sum(axis=0), 1)[:, None]
    return centres


def potential(points: cupy.ndarray, side: int) -> cupy.ndarray:
    cells = (points[:, :2] * (side - 1)).astype(cupy.int32)
    density = cupy.bincount(cells[:, 0] * side + cells[:, 1], minlength=side * side)
    waves = cupy.fft.fftfreq(side) ** 2
    spectrum = cupy.fft.fft2(density.reshape(side, side))
    return cupy.fft.ifft2(spectrum / (waves[:, None] + waves[None, :] + 1e-6)).real


def main() -> None:
    cupy.cuda.set_allocator(None)  # or CuPy's own pool would hide the requests
    sizes = numpy.random.default_rng(1)
    cupy.random.seed(1)
    start = time.perf_counter()
    results = []
    for _ in range(24):
        points = cupy.random.rand(int(sizes.integers(100_000, 900_000)), 16, dtype=cupy.float32)
        centres = k_means(points, int(sizes.integers(8, 40)))
        field = potential(points, 512 * int(sizes.integers(1, 4)))
        results.append((centres, cupy.sort(field.ravel())[::64].copy()))
    cupy.cuda.Device().synchronize()
    print(f"{len(results)} clouds in {time.perf_counter() - start:.3f} s")


if __name__ == "__main__":
    main()
