"""set_context(check_numerics=True)."""

import numpy as np
import pytest
from comparing import assert_same

import mindcore
from mindcore import Tensor, nn, ops


@pytest.fixture(autouse=True)
def _checking():
    mindcore.set_context(check_numerics=True)
    yield
    mindcore.set_context(check_numerics=False)


class Root(nn.Cell):
    def construct(self, x):
        shifted = x - 1
        return ops.sqrt(shifted) * 2


PLACE = rf"test_check_numerics.py:{Root.construct.__code__.co_firstlineno + 2}, in Root"
MODES = pytest.mark.parametrize("wrap", [lambda f: f, mindcore.jit], ids=["eager", "jit"])


@MODES
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_the_first_nan_names_its_op_and_line(wrap, dtype):
    x = Tensor([5.0, 0.0]).astype(getattr(mindcore, dtype))
    with pytest.raises(RuntimeError, match=f"sqrt: made a NaN at .*{PLACE}"):
        wrap(Root())(x)


@MODES
def test_the_backward_pass_names_the_forward_line(wrap):
    with pytest.raises(RuntimeError, match=f"made an infinity in the backward pass of .*{PLACE}"):
        wrap(mindcore.grad(Root()))(Tensor([1.0]))


def test_it_applies_to_a_function_that_was_compiled_before():
    compiled = mindcore.jit(Root())
    mindcore.set_context(check_numerics=False)
    for _ in range(3):
        assert np.isnan(compiled(Tensor([0.0])).item())
    mindcore.set_context(check_numerics=True)
    assert mindcore.get_context("check_numerics") is True
    with pytest.raises(RuntimeError, match=PLACE):
        compiled(Tensor([0.0]))


@MODES
def test_a_mask_of_infinities_passes_until_it_makes_a_nan(wrap):
    masked = wrap(lambda x, mask: ops.softmax(x.masked_fill(mask, -np.inf)))
    x = Tensor([1.0, 2.0])
    assert_same(masked(x, Tensor([True, False])), np.float32([0, 1]))
    with pytest.raises(RuntimeError, match="softmax: made a NaN"):
        masked(x, Tensor([True, True]))


def test_a_compiled_step_that_stops_has_written_nothing():
    weight = mindcore.Parameter([0.5])

    @mindcore.jit
    def step(x):
        ops.assign(weight, weight + 1)
        return ops.log(x)

    step(Tensor([1.0]))
    with pytest.raises(RuntimeError, match="log: made an infinity"):
        step(Tensor([0.0]))
    assert weight.item() == 1.5


def test_it_takes_a_bool():
    with pytest.raises(TypeError, match="check_numerics must be a bool"):
        mindcore.set_context(check_numerics="yes")
