"""Moves, products and options, which depend on the card."""

import numpy as np
import pytest
from comparing import assert_same

import mindcore
from mindcore import _C, Tensor, hal, ops
from mindcore.commands import port

CARD = hal.get_device_properties(0, "MUSA")
IS_FIRST_GENERATION = (CARD.major, CARD.minor) < (2, 2)
rng = np.random.default_rng(0)


def draw(*shape, dtype=np.float32):
    return rng.standard_normal(shape).astype(dtype)


def on_both(function, *arrays):
    """The results on the card and on the CPU."""
    return [function(*(Tensor(x).to(target) for x in arrays)) for target in ("MUSA", "CPU")]


def test_tensors_move_to_a_card_and_gradients_come_back():
    mindcore.set_context(device_target="CPU")
    x = Tensor([1.0, 2.0])
    last = hal.device_count("MUSA") - 1
    assert (x.musa().device, x.musa(last).device) == ("MUSA:0", f"MUSA:{last}")
    gradient = mindcore.grad(lambda x: x.musa() * x.musa())(x)
    assert (gradient.device, gradient.tolist()) == (x.device, [2, 4])
    with pytest.raises(ValueError, match="musa: device_id must be an int"):
        x.musa("first")


def test_products_read_views_where_they_lie():
    def product(a, b):
        return a[:, 1:, :, 2:].swapaxes(2, 3) @ b[..., 1:]

    assert_same(*on_both(product, draw(2, 4, 5, 9), draw(3, 5, 6)))


def test_a_convolution_of_more_images_than_one_pass_unfolds():
    # An image unfolds to 12 MiB, so the three take two passes.
    window = {"stride": [1], "dilation": [1], "pad_before": [0], "pad_after": [0], "groups": 1}

    def all_three(x, w):
        y = _C.ops.conv(x, w, **window)
        x_grad = _C.ops.conv_grad_input(y, w, shape=x.shape, **window)
        return y, x_grad, _C.ops.conv_grad_weight(x, y, shape=w.shape, **window)

    for found, expected in zip(
        *on_both(all_three, draw(3, 24, 2063), draw(2, 24, 64)), strict=True
    ):
        assert_same(found, expected)


def test_reductions_across_warps():
    x = draw(3, 1000)
    assert_same(*on_both(lambda x: x.sum(1), x))
    assert_same(*on_both(lambda x: x.cumsum(1), x))


@pytest.mark.parametrize("option", ["matmul_allow_tf32", "conv_allow_tf32"])
def test_tf32_is_used_only_where_it_is_allowed(option):
    just_above_one = 1 + 2.0**-16
    x, ones = Tensor(np.full((1, 8, 8, 8), just_above_one, np.float32)), np.float32(np.ones(64))

    def products():
        matmul = x @ Tensor(ones.reshape(8, 8))
        conv = ops.conv2d(x, Tensor(ones.reshape(8, 8, 1, 1)))
        return {"matmul": matmul.asnumpy().max(), "conv": conv.asnumpy().max()}

    exact = dict.fromkeys(("matmul", "conv"), 8 * just_above_one)
    assert products() == exact
    mindcore.set_context(musa_config={option: True})
    assert products() == exact | ({} if IS_FIRST_GENERATION else {option.split("_")[0]: 8})


def test_float64_is_moved_and_converted_exactly():
    x = draw(3, 4, dtype=np.float64)
    joined = ops.cat([Tensor(x).T, Tensor(x).T])
    np.testing.assert_array_equal(joined.asnumpy(), np.concatenate([x.T, x.T]))
    assert Tensor(x).float().double().tolist() == np.float32(x).tolist()


def test_float64_is_true_or_refused():
    x = draw(4, 4, dtype=np.float64)
    if IS_FIRST_GENERATION:
        with pytest.raises(
            NotImplementedError, match="no float64, which matmul .*float64_as_float32"
        ):
            Tensor(x) @ Tensor(x)
    else:
        mindcore.set_context(musa_config={"float64_as_float32": True})
        assert_same(Tensor(x) @ Tensor(x), x @ x)


def test_float64_may_be_computed_in_float32():
    mindcore.set_context(musa_config={"float64_as_float32": True})
    used = np.float32 if IS_FIRST_GENERATION else np.float64
    edges = [0, np.inf, 5e-324, 2.0**-150, 2.0**-149 * 1.5, 2.0**-126, 2.0**128 - 2.0**103]
    edges += [1 + 2.0**-24, 1 + 3 * 2.0**-24, 2 - 2.0**-24]  # ties
    near = [np.nextafter(edges, side) for side in (0, np.inf)]
    x = np.concatenate(
        [edges, *near, draw(999, dtype=np.float64) * 2.0 ** rng.integers(-160, 140, 999)]
    )
    with np.errstate(over="ignore"):
        expected = -np.concatenate([x, -x]).astype(used).astype(np.float64)
    assert (-Tensor(np.concatenate([x, -x]))).asnumpy().tobytes() == expected.tobytes()
    assert np.isnan((-Tensor(np.float64([np.nan, 1]))).tolist()[0])

    function = mindcore.jit(lambda a, b: ((a.T[::-1] + b) * 0.1).sum(1, keepdims=True) @ b[None])
    a, b = draw(5, 3, dtype=np.float64), draw(5, dtype=np.float64)
    assert_same(*on_both(function, a, b), tolerance=1e-5)


def test_a_ported_kernel_runs_under_jit_and_grad(tmp_path):
    ported, leftovers = port.translate("""
        #include <cuda_runtime.h>
        __global__ void Cube(const float* x, float* y, int64_t size) {
          const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
          if (i < size) y[i] = x[i] * x[i] * x[i];
        }""")
    assert ("cuda" in ported, leftovers) == (False, [])
    (tmp_path / "cube.mu").write_text(ported)
    cube = ops.Custom(
        f"{tmp_path}/cube.mu:Cube",
        out_shape=lambda x: x,
        out_dtype=mindcore.float32,
        func_type="aot",
        bprop=lambda x, _, dout: (3 * x * x * dout,),
    )
    x = Tensor([1.0, 2.0])
    assert cube(x).tolist() == [1, 8]
    assert mindcore.grad(mindcore.jit(cube))(x).tolist() == [3, 12]
