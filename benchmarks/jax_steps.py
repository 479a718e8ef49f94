"""The workloads in JAX: channels last, and one jitted step that is given its state's buffers."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable

import jax
import numpy as np
from jax import Array
from jax import numpy as jnp

import workloads as spec

STATISTICS_DECAY = 0.9


class Layers:
    """One pass through a network. Each layer takes the next weights, or creates them if none are
    left, so the first pass is also the initialisation."""

    def __init__(self, weights: Iterable[Array] = (), is_inference: bool = False) -> None:
        self._weights = iter(weights)
        self._is_inference = is_inference
        self._initial = spec.InitialWeights()
        self.created: list[np.ndarray] = []
        self.statistics: list[Array] = []

    def _take(self, create: Callable[[], np.ndarray]) -> Array:
        weight = next(self._weights, None)
        if weight is None:
            self.created.append(weight := create())
        return jnp.asarray(weight)

    def matrix(self, shape: tuple[int, ...], axes: tuple[int, ...] = (0, 1)) -> Array:
        return self._take(lambda: self._initial.draw(shape).transpose(axes).copy())

    def vector(self, size: int, value: float = 0) -> Array:
        return self._take(lambda: np.full(size, value, np.float32))

    def dense(self, x: Array, outputs: int) -> Array:
        return x @ self.matrix((outputs, x.shape[-1]), (1, 0)) + self.vector(outputs)

    def conv(self, x: Array, outputs: int, size: int, stride: int = 1, padding: int = 0) -> Array:
        filters = self.matrix((outputs, x.shape[-1], size, size), (2, 3, 1, 0))
        layouts = "NHWC", "HWIO", "NHWC"
        return jax.lax.conv_general_dilated(
            x, filters, (stride, stride), [(padding, padding)] * 2, dimension_numbers=layouts
        )

    def depthwise(self, x: Array, stride: int) -> Array:
        """3 x 3, as a sum of shifted planes. XLA's grouped convolution has far slower gradients."""
        _, height, width, channels = x.shape
        filters = self.matrix((channels, 1, 3, 3), (2, 3, 1, 0))
        x = jnp.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
        return sum(
            x[:, i : i + height : stride, j : j + width : stride] * filters[i, j]
            for i, j in np.ndindex(3, 3)
        )

    def _normalize(self, x: Array, mean: Array, variance: Array, first_scale: float = 1) -> Array:
        scale, shift = self.vector(x.shape[-1], first_scale), self.vector(x.shape[-1])
        return (x - mean) * jax.lax.rsqrt(variance + spec.NORM_EPSILON) * scale + shift

    def layer_norm(self, x: Array) -> Array:
        return self._normalize(x, x.mean(-1, keepdims=True), x.var(-1, keepdims=True))

    def batch_norm(self, x: Array, scale: float = 1) -> Array:
        if self._is_inference:
            mean, variance = self._take(
                lambda: np.stack(self._initial.draw_statistics(x.shape[-1]))
            )
        else:
            mean, variance = x.mean((0, 1, 2)), x.var((0, 1, 2))
            self.statistics += [mean, variance]
        return self._normalize(x, mean, variance, scale)

    def conv_norm(self, x: Array, outputs: int, size: int, stride: int, scale: float = 1) -> Array:
        return self.batch_norm(self.conv(x, outputs, size, stride, size // 2), scale)


Network = Callable[[Layers, Array], Array]


def max_pool(x: Array, size: int, padding: int = 0) -> Array:
    """With a stride of 2."""
    paddings = (0, 0), (padding, padding), (padding, padding), (0, 0)
    return jax.lax.reduce_window(
        x, -np.inf, jax.lax.max, (1, size, size, 1), (1, 2, 2, 1), paddings
    )


def chain(x: Array, y: Array) -> Array:
    return jax.nn.softmax(jnp.tanh(x * y + 0.5) * jax.nn.sigmoid(x) + y * y)


def mlp(layers: Layers, x: Array, size: spec.Perceptron) -> Array:
    for width in size.widths[1:]:
        x = jax.nn.relu(layers.dense(x, width))
    return layers.dense(x, size.classes)


def lenet(layers: Layers, x: Array) -> Array:
    for channels in (6, 16):
        x = max_pool(jax.nn.relu(layers.conv(x, channels, 5) + layers.vector(channels)), 2)
    x = x.transpose(0, 3, 1, 2).reshape(len(x), -1)
    return mlp(layers, x, spec.Perceptron((400, 120, 84), spec.CLASSES))


def gpt(layers: Layers, tokens: Array, size: spec.Gpt) -> Array:
    width = size.width
    positions = layers.matrix((size.tokens, width))
    # With tokens as rows, XLA sees plain matrix products.
    x = (positions + layers.matrix((size.classes, width))[tokens]).reshape(-1, width)
    for _ in range(size.layers):
        parts = jnp.split(layers.dense(layers.layer_norm(x), 3 * width), 3, axis=-1)
        q, k, v = (part.reshape(*tokens.shape, size.heads, -1) for part in parts)
        if size.reach is None:
            attended = jax.nn.dot_product_attention(q, k, v, is_causal=True)
        else:
            scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) * q.shape[-1] ** -0.5 + size.mask()
            attended = jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(scores), v)
        x += layers.dense(attended.reshape(x.shape), width)
        x += layers.dense(jax.nn.gelu(layers.dense(layers.layer_norm(x), 4 * width)), width)
    return layers.dense(layers.layer_norm(x), size.classes)


def vgg(layers: Layers, x: Array, size: spec.Vgg) -> Array:
    for channels in size.channels[1:]:
        x = jax.nn.relu(layers.conv_norm(x, channels, 3, 1))
        x = max_pool(jax.nn.relu(layers.conv_norm(x, channels, 3, 1)), 2)
    return layers.dense(x.mean((1, 2)), size.classes)


def resnet18(layers: Layers, x: Array) -> Array:
    x = jax.nn.relu(layers.conv_norm(x, 64, 3, 1))
    for _, outputs, stride in spec.RESNET_BLOCKS:
        body = jax.nn.relu(layers.conv_norm(x, outputs, 3, stride))
        body = layers.conv_norm(body, outputs, 3, 1)
        x = jax.nn.relu(body + (x if stride == 1 else layers.conv_norm(x, outputs, 1, stride)))
    return layers.dense(x.mean((1, 2)), spec.CLASSES)


def resnet50(layers: Layers, x: Array, size: spec.BottleneckNet) -> Array:
    x = max_pool(jax.nn.relu(layers.conv_norm(x, size.width, 7, 2)), 3, padding=1)
    for inputs, outputs, stride in size.blocks():
        body = jax.nn.relu(layers.conv_norm(x, outputs // 4, 1, 1))
        body = jax.nn.relu(layers.conv_norm(body, outputs // 4, 3, stride))
        body = layers.conv_norm(body, outputs, 1, 1, spec.BRANCH_SCALE)
        shortcut = x if inputs == outputs else layers.conv_norm(x, outputs, 1, stride)
        x = jax.nn.relu(body + shortcut)
    return layers.dense(x.mean((1, 2)), size.classes)


def mobilenetv2(layers: Layers, x: Array, size: spec.MobileNet) -> Array:
    x = jax.nn.relu6(layers.conv_norm(x, size.stem, 3, 2))
    for inputs, inner, outputs, stride in size.blocks():
        body = jax.nn.relu6(layers.conv_norm(x, inner, 1, 1)) if inner > inputs else x
        body = jax.nn.relu6(layers.batch_norm(layers.depthwise(body, stride)))
        if inputs == outputs:
            x += layers.conv_norm(body, outputs, 1, 1, spec.BRANCH_SCALE)
        else:
            x = layers.conv_norm(body, outputs, 1, 1)
    x = jax.nn.relu6(layers.conv_norm(x, size.features, 1, 1))
    return layers.dense(x.mean((1, 2)), size.classes)


def momentum(weight: Array, gradient: Array, slots: tuple[Array, ...], _count: Array):
    velocity = spec.MOMENTUM * slots[0] + gradient
    return weight - spec.MOMENTUM_RATE * velocity, (velocity,)


def adam(weight: Array, gradient: Array, slots: tuple[Array, ...], count: Array):
    first, second = spec.ADAM_DECAYS
    mean = first * slots[0] + (1 - first) * gradient
    square = second * slots[1] + (1 - second) * gradient * gradient
    rate = spec.ADAM_RATE * jnp.sqrt(1 - second**count) / (1 - first**count)
    return weight - rate * mean / (jnp.sqrt(square) + spec.ADAM_EPSILON), (mean, square)


FUNCTIONS = {"tiny": jnp.add, "chain": chain}
NETWORKS = {
    "mlp": mlp,
    "lenet": lenet,
    "gpt": gpt,
    "encoder": gpt,
    "vgg": vgg,
    "resnet18": resnet18,
    "resnet50": resnet50,
    "mobilenetv2": mobilenetv2,
}
OPTIMIZERS = {"momentum": (momentum, 1), "adam": (adam, 2)}  # with the slots that each one needs


def build(name: str) -> spec.Step:
    """Set a workload up."""
    workload = spec.WORKLOADS[name]
    data = [
        (jnp.asarray(np.moveaxis(x, 1, -1) if workload.takes_images else x), jnp.asarray(y))
        for x, y in spec.batches(name)
    ]
    if spec.family(name) in FUNCTIONS:
        function = jax.jit(FUNCTIONS[spec.family(name)])
        return lambda index: function(*data[index]).block_until_ready()

    network = NETWORKS[spec.family(name)]
    if workload.network:
        network = functools.partial(network, size=workload.network)
    if workload.is_inference:
        return inference_step(network, data)
    return training_step(network, data, workload.optimizer)


def inference_step(network: Network, data: list[tuple[Array, Array]]) -> spec.Step:
    first_pass = Layers(is_inference=True)
    jax.eval_shape(functools.partial(network, first_pass), data[0][0])
    weights = [jnp.array(weight) for weight in first_pass.created]

    @jax.jit
    def infer(weights: list[Array], inputs: Array) -> Array:
        return jax.nn.softmax(network(Layers(weights, is_inference=True), inputs))

    return lambda index: infer(weights, data[index][0]).block_until_ready()


def training_step(network: Network, data: list[tuple[Array, Array]], optimizer: str) -> spec.Step:
    update, slot_count = OPTIMIZERS[optimizer]

    def forward(layers: Layers, inputs: Array, labels: Array) -> tuple[Array, list[Array]]:
        scores = jax.nn.log_softmax(network(layers, inputs))
        return -jnp.take_along_axis(scores, labels[:, None], axis=1).mean(), layers.statistics

    @functools.partial(jax.jit, donate_argnums=0)
    def train(state, inputs: Array, labels: Array):
        weights, slots, averages, count = state
        (loss, statistics), gradients = jax.value_and_grad(
            lambda weights: forward(Layers(weights), inputs, labels), has_aux=True
        )(weights)
        updates = [update(*each, count) for each in zip(weights, gradients, slots, strict=True)]
        averages = jax.tree.map(
            lambda old, new: new + STATISTICS_DECAY * (old - new), averages, statistics
        )
        weights, slots = map(list, zip(*updates, strict=True))
        return (weights, slots, averages, count + 1), loss

    first_pass = Layers()
    _, statistics = jax.eval_shape(functools.partial(forward, first_pass), *data[0])
    state = (
        [jnp.array(weight) for weight in first_pass.created],
        [tuple(jnp.zeros(x.shape) for _ in range(slot_count)) for x in first_pass.created],
        [jnp.zeros(x.shape) for x in statistics],
        jnp.float32(1),
    )
    del first_pass

    def step(index: int) -> Array:
        nonlocal state
        state, loss = train(state, *data[index])
        return loss.block_until_ready()

    return step


def to_numpy(result: Array) -> np.ndarray:
    return np.asarray(result)
