"""Convolutions and transposed convolutions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from mindcore import _C, ops
from mindcore.common import dtype as mstype
from mindcore.common.initializer import Init
from mindcore.common.tensor import Tensor
from mindcore.nn import arguments
from mindcore.nn.cell import Cell
from mindcore.nn.layer.weights import weight_and_bias
from mindcore.ops import windows
from mindcore.ops.checks import Ints


class _Conv(Cell):
    """As in MindSpore, a 1-D layer stores its weight and sizes as a 2-D one of height 1 would."""

    _AXES: ClassVar[int]
    _IS_TRANSPOSED: ClassVar[bool] = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        pad_mode: str = "same",
        padding: Ints = 0,
        dilation: Ints = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Init | None = None,
        bias_init: Init | None = None,
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        super().__init__()
        self.in_channels = arguments.integer(self, "in_channels", in_channels)
        self.out_channels = arguments.integer(self, "out_channels", out_channels)
        self.group = arguments.integer(self, "group", group)
        if in_channels % group or out_channels % group:
            raise ValueError(
                f"{self.cls_name}: group {group} must divide both in_channels {in_channels} "
                f"and out_channels {out_channels}"
            )
        self.kernel_size = self._stored("kernel_size", kernel_size)
        self.stride = self._stored("stride", stride)
        self.dilation = self._stored("dilation", dilation)
        self.pad_mode = arguments.choice(self, "pad_mode", pad_mode, ["same", "valid", "pad"])
        self.padding = padding
        self._padding_for([1] * self._AXES)  # checks `padding` now, and not at the first call
        self.has_bias = arguments.flag(self, "has_bias", has_bias)
        self.data_format = "NCDHW" if self._AXES == 3 else "NCHW"
        self.weight_init, self.bias_init = weight_init, bias_init

        channels = self.out_channels, self.in_channels
        first, second = channels[::-1] if self._IS_TRANSPOSED else channels
        shape = (first, second // self.group, *self.kernel_size)
        if self._AXES == 1 and isinstance(weight_init, Tensor) and weight_init.ndim == 3:
            weight_init = weight_init.expand_dims(2)
        self.weight, self.bias = weight_and_bias(
            self, shape, weight_init, self.out_channels if has_bias else None, bias_init, dtype
        )

    def construct(self, x: Tensor) -> Tensor:
        self._check_input(x)
        _, stride, dilation = self._geometry()
        return windows.convolve(
            self.cls_name,
            x,
            self._kernel(),
            self.bias,
            stride,
            self.pad_mode,
            self.padding,
            dilation,
            self.group,
        )

    def extend_repr(self) -> str:
        geometry = self._listed("kernel_size", "stride", "pad_mode", "padding", "dilation", "group")
        return (
            f"input_channels={self.in_channels}, output_channels={self.out_channels}, {geometry}, "
            f"{self._listed('has_bias', 'weight_init', 'bias_init')}, format={self.data_format}"
        )

    def _stored(self, name: str, value: Ints) -> tuple[int, ...]:
        sizes = tuple(windows.per_axis(self.cls_name, name, value, self._AXES))
        return (1, *sizes) if self._AXES == 1 else sizes

    def _geometry(self) -> list[tuple[int, ...]]:
        """The kernel size, stride and dilation along the input's own spatial axes."""
        return [sizes[-self._AXES :] for sizes in (self.kernel_size, self.stride, self.dilation)]

    def _padding_for(self, sizes: Sequence[int]) -> tuple[Sequence[int], Sequence[int]]:
        window, stride, dilation = self._geometry()
        return windows.padding_for(
            self.cls_name, self.pad_mode, self.padding, sizes, window, stride, dilation
        )

    def _kernel(self) -> Tensor:
        if self._AXES > 1:
            return self.weight
        return _C.ops.reshape(self.weight, shape=(*self.weight.shape[:2], self.weight.shape[-1]))

    def _check_input(self, x: Tensor) -> None:
        if arguments.tensor(self, "the input", x, [self._AXES + 2]).shape[1] != self.in_channels:
            raise ValueError(
                f"{self.cls_name}: needs {self.in_channels} channels on axis 1, "
                f"but the input has shape {x.shape}"
            )


class Conv1d(_Conv):
    """`Conv2d` for (N, C, L). The weight has shape (out_channels, in_channels / group, 1, k)."""

    _AXES = 1


class Conv2d(_Conv):
    """Cross-correlates (N, C, H, W) with a weight (out_channels, in_channels / group, kh, kw).

    `pad_mode` 'same' pads with zeros to give ⌈size / stride⌉ outputs, and 'valid' does not pad.
    With 'pad', `padding` is one number or (top, bottom, left, right). Weight and bias start
    uniform within ±1/√fan_in.
    """

    _AXES = 2

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        pad_mode: str = "same",
        padding: Ints = 0,
        dilation: Ints = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Init | None = None,
        bias_init: Init | None = None,
        data_format: str = "NCHW",
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        geometry = kernel_size, stride, pad_mode, padding, dilation, group
        super().__init__(
            in_channels, out_channels, *geometry, has_bias, weight_init, bias_init, dtype
        )
        arguments.choice(self, "data_format", data_format, [self.data_format])


class Conv3d(_Conv):
    """`Conv2d` for (N, C, D, H, W). `padding` is (head, tail, top, bottom, left, right)."""

    _AXES = 3

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        pad_mode: str = "same",
        padding: Ints = 0,
        dilation: Ints = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Init | None = None,
        bias_init: Init | None = None,
        data_format: str = "NCDHW",
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        geometry = kernel_size, stride, pad_mode, padding, dilation, group
        super().__init__(
            in_channels, out_channels, *geometry, has_bias, weight_init, bias_init, dtype
        )
        arguments.choice(self, "data_format", data_format, [self.data_format])


class _ConvTranspose(_Conv):
    _IS_TRANSPOSED = True

    def construct(self, x: Tensor) -> Tensor:
        self._check_input(x)
        window, stride, dilation = self._geometry()
        before, after = self._padding_for([n * s for n, s in zip(x.shape[2:], stride, strict=True)])
        # Without explicit cropping, even a kernel shorter than its stride gives size · stride.
        steps = zip(window, stride, dilation, strict=True)
        extra = 0 if self.pad_mode == "pad" else [max(s - d * (k - 1) - 1, 0) for k, s, d in steps]
        return windows.convolve_transposed(
            self.cls_name,
            x,
            self._kernel(),
            self.bias,
            stride,
            before,
            after,
            extra,
            dilation,
            self.group,
        )


class Conv1dTranspose(_ConvTranspose):
    """`Conv2dTranspose` for (N, C, L). Its weight is (in_channels, out_channels / group, 1, k)."""

    _AXES = 1


class Conv2dTranspose(_ConvTranspose):
    """The adjoint of `Conv2d`, with a weight (in_channels, out_channels / group, kh, kw).

    `pad_mode` 'same' gives size · stride outputs, and 'valid' crops nothing. With 'pad', `padding`
    is cropped from the output. `output_padding` then adds rows and columns of zeros at its bottom
    and right, as in MindSpore; `ops.conv_transpose2d` computes values for those.
    """

    _AXES = 2

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        pad_mode: str = "same",
        padding: Ints = 0,
        output_padding: Ints = 0,
        dilation: Ints = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Init | None = None,
        bias_init: Init | None = None,
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        geometry = kernel_size, stride, pad_mode, padding, dilation, group
        super().__init__(
            in_channels, out_channels, *geometry, has_bias, weight_init, bias_init, dtype
        )
        self.output_padding = windows.per_axis(
            self.cls_name, "output_padding", output_padding, 2, 0
        )
        if any(self.output_padding) and pad_mode != "pad":
            raise ValueError(
                f"Conv2dTranspose: output_padding {output_padding} needs pad_mode 'pad', "
                f"but that is {pad_mode!r}"
            )
        limits = map(max, self.stride, self.dilation)
        if any(extra >= limit for extra, limit in zip(self.output_padding, limits, strict=True)):
            raise ValueError(
                f"Conv2dTranspose: output_padding {output_padding} must be less than "
                f"stride {stride} or dilation {dilation}"
            )

    def construct(self, x: Tensor) -> Tensor:
        y = super().construct(x)
        rows, columns = self.output_padding
        return ops.pad(y, (0, columns, 0, rows)) if rows or columns else y
