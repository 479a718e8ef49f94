"""`hal`'s functions for the target "Ascend"."""

from functools import partial

from mindcore import context, hal

device_count = partial(hal.device_count, "Ascend")
is_available = partial(hal.is_available, "Ascend")


class op_precision:
    """The options of `set_context(ascend_config=...)`."""

    @staticmethod
    def matmul_allow_hf32(value: bool) -> None:
        """Let matrix products round float32 operands to HF32."""
        context.set_context(ascend_config={"matmul_allow_hf32": value})

    @staticmethod
    def conv_allow_hf32(value: bool) -> None:
        """Let convolutions round float32 operands to HF32."""
        context.set_context(ascend_config={"conv_allow_hf32": value})

    @staticmethod
    def precision_mode(mode: str) -> None:
        """With "allow_fp32_to_fp16", a chip without float32 products rounds them to float16."""
        context.set_context(ascend_config={"precision_mode": mode})
