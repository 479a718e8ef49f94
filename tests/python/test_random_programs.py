"""Seeded random programs give the same results in eager mode and compiled.

MINDCORE_RANDOM_PROGRAMS sets how many run.
"""

import os
import random

import numpy as np
import pytest

import mindcore
from mindcore import Tensor
from mindcore._C import ops

PROGRAMS = int(os.environ.get("MINDCORE_RANDOM_PROGRAMS", "400"))
BATCHES = 8
# Images whose channels can be blocked, long rows, tall columns, odd sizes and an empty tensor.
SHAPES = [
    (2, 16, 5, 6),
    (3, 8, 20, 20),
    (2, 24, 7),
    (3, 4500),
    (2100, 3),
    (33, 65),
    (4, 1, 9),
    (7,),
    (3, 0, 2),
]


def broadcastable(a, b):
    return all(
        1 in pair or pair[0] == pair[1] for pair in zip(a.shape[::-1], b.shape[::-1], strict=False)
    )


class Program:
    """Grows a pool of tensors. Every step keeps values of order one, and is smooth in them."""

    def __init__(self, seed, inputs):
        self.random = random.Random(seed)
        self.pool = list(inputs)
        self.mask_source = inputs[0]

    def run(self):
        steps = [self.unary, self.binary, self.binary, self.binary, self.reduce, self.center]
        steps += [self.view, self.composite, self.convolve, self.paste, self.select, self.multiply]
        for _ in range(self.random.randint(3, 25)):
            x = self.random.choice(self.pool[-3:] if self.random.random() < 0.7 else self.pool)
            if (result := self.random.choice(steps)(x)) is not None:
                self.pool.append(result)
        return [self.pool[-1], *self.random.sample(self.pool, min(3, len(self.pool)))]

    def partner(self, x):
        fits = [y for y in self.pool if broadcastable(x, y)]
        return self.random.choice([y for y in fits if max(x.size, y.size) >= (x + y).size])

    def axes(self, x):
        return self.random.sample(range(x.ndim), self.random.randint(min(1, x.ndim), x.ndim))

    def unary(self, x):
        return self.random.choice(
            [ops.tanh, ops.sigmoid, ops.neg, ops.sin, ops.copy, lambda x: x * 1]
        )(x)

    def binary(self, x):
        y = self.partner(x)
        return self.random.choice(
            [lambda: (x + y) * 0.7, lambda: ops.tanh(x) * y, lambda: x / (y**2 + 1)]
        )()

    def reduce(self, x):
        axes = self.axes(x)
        total = ops.reduce_sum(x, axes=axes)
        return total / max(x.size // max(total.size, 1), 1) + 0.3

    def center(self, x):
        return x - self.reduce(x) * 0.5

    def view(self, x):
        kind = self.random.randrange(4)
        if kind == 0:
            return ops.transpose(x, permutation=self.random.sample(range(x.ndim), x.ndim))
        if kind == 1:
            return ops.reshape(x, shape=self.random.sample(x.shape, x.ndim))
        if kind == 2:
            return ops.broadcast_to(x, shape=(x + self.partner(x)).shape)
        steps = [self.random.choice([1, 1, 2, -1]) for _ in x.shape]
        sizes = [(n + 1) // 2 if step == 2 else n for n, step in zip(x.shape, steps, strict=True)]
        starts = [n - 1 if step < 0 else 0 for n, step in zip(x.shape, steps, strict=True)]
        return ops.slice(x, start=starts, size=sizes, step=steps)

    def composite(self, x):
        if x.size == 0:
            return None
        kind = self.random.randrange(3)
        if kind == 0:
            return ops.softmax(x, axis=self.random.randrange(x.ndim)) + x * 0.5
        if kind == 1:
            return ops.gelu(x, approximate=True)
        gamma = self.reduce(x)
        return ops.normalize(x, gamma, ops.tanh(gamma), axes=self.axes(x), epsilon=0.5)[0]

    def convolve(self, x):
        if x.ndim < 3 or x.size == 0 or x.shape[1] > 32 or x.size > 40_000:
            return None
        ones = (1,) * (x.ndim - 2)
        geometry = {"stride": ones, "dilation": ones, "pad_before": ones, "pad_after": ones}
        if self.random.random() < 0.3:
            return ops.sum_pool(x, window=[3 * n for n in ones], **geometry) * 0.2
        shape = (self.random.choice([x.shape[1], 16, 3]), x.shape[1], *[3 * n for n in ones])
        rng = np.random.default_rng(self.random.randrange(2**32))
        weight = Tensor(rng.standard_normal(shape) / np.sqrt(np.prod(shape[1:])), x.dtype)
        y = ops.conv(x, weight, groups=1, **geometry)
        return y + Tensor(rng.standard_normal((shape[0], *ones)), x.dtype)

    def paste(self, x):
        size = [(n + 1) // 2 for n in x.shape]
        ones, zeros = [1] * x.ndim, [0] * x.ndim
        corner = ops.slice(
            x, start=[n - m for n, m in zip(x.shape, size, strict=True)], size=size, step=ones
        )
        return ops.update_slice(
            x, self.random.choice([corner, corner * 0.5]), start=zeros, step=ones
        )

    def select(self, x):
        # The condition comes from an input, so rounding cannot move it across its threshold.
        source = self.mask_source
        return ops.where(source > 0, x, -0.5) if x.shape == source.shape else None

    def multiply(self, x):
        if x.ndim < 2 or not 0 < x.shape[-2] <= 65 or x.shape[-1] == 0:
            return None
        flipped = ops.transpose(x, permutation=[*range(x.ndim - 2), -1, -2])
        return ops.tanh(ops.matmul(x, flipped) / x.shape[-1])


def check_program(seed):
    rng = np.random.default_rng(seed)
    shape = SHAPES[seed % len(SHAPES)]
    dtype = mindcore.float64 if seed % 4 == 0 else mindcore.float32
    smaller = [n if rng.random() < 0.5 else 1 for n in shape][rng.integers(len(shape)) :]
    inputs = [Tensor(rng.standard_normal(s), dtype) for s in (shape, shape, smaller)]

    def outputs(*tensors):
        results = Program(seed, tensors).run()
        return [ops.sin(results[0]), *results[1:]]

    function = mindcore.value_and_grad(outputs, (0, 1, 2))
    values, gradients = function(*inputs)
    tolerance = 1e-11 if dtype is mindcore.float64 else 1e-4
    for compiled in (
        mindcore.jit(function),
        mindcore.value_and_grad(mindcore.jit(outputs), (0, 1, 2)),
    ):
        found_values, found_gradients = compiled(*inputs)
        pairs = zip([*found_values, *found_gradients], [*values, *gradients], strict=True)
        for found, expected in pairs:
            assert (found.shape, found.dtype) == (expected.shape, expected.dtype), f"seed {seed}"
            a, b = found.asnumpy(), expected.asnumpy()
            # Terms of order one may cancel, which leaves an error of their order.
            scale = np.linalg.norm(b) + np.sqrt(inputs[0].size + b.size)
            assert np.linalg.norm(a - b) <= tolerance * scale, f"seed {seed}"


@pytest.mark.parametrize("batch", range(BATCHES))
def test_random_programs(batch):
    for seed in range(batch, PROGRAMS, BATCHES):
        check_program(seed)
