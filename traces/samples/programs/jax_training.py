"""Trains a small attention model with Adam, on random tokens in two sequence lengths.

    XLA_PYTHON_CLIENT_ALLOCATOR=platform \
        allocsim record -o jax_training.trace.zst -- python jax_training.py
"""
import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy

WIDTH, HEADS, LAYERS, VOCABULARY, BATCH = 512, 8, 3, 8192, 64
SHAPES = {"qkv": (WIDTH, 3 * WIDTH), "out": (WIDTH, WIDTH),
          "up": (WIDTH, 4 * WIDTH), "down": (4 * WIDTH, WIDTH)}


def loss(weights: Any, tokens: jax.Array) -> jax.Array:
    x = weights["embed"][tokens[:, :-1]]
    for layer in weights["layers"]:
        q, k, v = jnp.split((x @ layer["qkv"]).reshape(*x.shape[:2], 3 * HEADS, -1), 3, axis=2)
        x += jax.nn.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape) @ layer["out"]
        x += jax.nn.gelu(x @ layer["up"]) @ layer["down"]
    scores = jax.nn.log_softmax(x @ weights["embed"].T)
    return -jnp.take_along_axis(scores, tokens[:, 1:, None], axis=2).mean()


@jax.jit
def step(weights: Any, mean: Any, square: Any, tokens: jax.Array) -> tuple[Any, Any, Any]:
    slopes = jax.grad(loss)(weights, tokens)
    mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, slopes)
    square = jax.tree.map(lambda s, g: 0.99 * s + 0.01 * g * g, square, slopes)
    weights = jax.tree.map(lambda w, m, s: w - 1e-4 * m / (s**0.5 + 1e-8), weights, mean, square)
    return weights, mean, square


def main() -> None:
    random = numpy.random.default_rng(1)

    def matrix(shape: tuple[int, int]) -> jax.Array:
        return jnp.asarray(random.normal(0, 0.02, shape), dtype=jnp.float32)

    weights = {"embed": matrix((VOCABULARY, WIDTH)),
               "layers": [{name: matrix(shape) for name, shape in SHAPES.items()}
                          for _ in range(LAYERS)]}
    zeros = jax.tree.map(jnp.zeros_like, weights)
    state = weights, zeros, zeros
    start = time.perf_counter()
    for _ in range(60):
        length = int(random.choice([257, 513]))
        state = step(*state, random.integers(0, VOCABULARY, (BATCH, length), dtype=numpy.int32))
    jax.block_until_ready(state)
    print(f"60 steps in {time.perf_counter() - start:.3f} s")


if __name__ == "__main__":
    main()
