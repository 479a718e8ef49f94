"""Settings of the whole process: the execution mode, the device, its options and graph dumps."""

from __future__ import annotations

import copy
import dataclasses
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from mindcore import _C
from mindcore.common import devices, hints
from mindcore.parallel.settings import ParallelMode as ParallelMode
from mindcore.parallel.settings import get_auto_parallel_context as get_auto_parallel_context
from mindcore.parallel.settings import reset_auto_parallel_context as reset_auto_parallel_context
from mindcore.parallel.settings import set_auto_parallel_context as set_auto_parallel_context

GRAPH_MODE = 0
PYNATIVE_MODE = 1
STRICT, COMPATIBLE, LAX = range(3)  # for jit_syntax_level

_GPU_OPTIONS = ("matmul_allow_tf32", "conv_allow_tf32")
_MUSA_OPTIONS = (*_GPU_OPTIONS, "float64_as_float32")
_NO_WINOGRAD = devices.HOST, "conv_avoid_winograd"


@dataclasses.dataclass
class _Settings:
    mode: int = PYNATIVE_MODE
    device_target: str = devices.HOST
    device_id: int = 0
    cpu_fallback: bool = False
    deterministic: str = "OFF"
    check_numerics: bool = False
    save_graphs: bool = False
    save_graphs_path: str = "."


settings = _Settings()
_hints = hints.Hints(
    {
        "aoe_config": {}, "aoe_tune_mode": "", "ascend_config": {}, "check_bprop": False,
        "compile_cache_path": "", "debug_level": 0, "disable_format_transform": False,
        "enable_compile_cache": False, "enable_graph_kernel": False,
        "enable_reduce_precision": True, "enable_sparse": False, "exec_order": "bfs",
        "graph_kernel_flags": "", "inter_op_parallel_num": 0, "jit_config": {},
        "jit_syntax_level": LAX, "max_call_depth": 1000, "max_device_memory": "1024GB",
        "memory_optimize_level": "O0", "mempool_block_size": "1GB", "op_timeout": 900,
        "pynative_synchronize": False, "reserve_class_name_in_scope": True,
        "runtime_num_threads": 30, "variable_memory_max_size": "1024GB",
    },
    fixed={
        "enable_auto_mixed_precision": False, "enable_dump": False, "enable_profiling": False,
        "grad_for_scalar": False, "memory_offload": "OFF", "precompile_only": False,
        "print_file_path": "",
    },
)  # fmt: skip


def set_context(
    *,
    mode: int | None = None,
    device_target: str | None = None,
    device_id: int | None = None,
    cpu_config: Mapping[str, bool] | None = None,
    gpu_config: Mapping[str, bool] | None = None,
    musa_config: Mapping[str, bool] | None = None,
    device_config: Mapping[str, Any] | None = None,
    unified_memory: bool | None = None,
    cpu_fallback: bool | None = None,
    deterministic: str | None = None,
    check_numerics: bool | None = None,
    save_graphs: bool | int | None = None,
    save_graphs_path: str | os.PathLike[str] | None = None,
    **tuning_hints: Any,
) -> None:
    """Change the given settings. If one is invalid, none changes.

    Args:
        mode: PYNATIVE_MODE runs ops one by one. GRAPH_MODE runs every Cell as if under `jit`.
        device_target: Where new tensors are created, such as "CPU" or "GPU". Existing ones stay.
        device_id: Which of that target's devices. A new target starts at the local rank.
        cpu_config: "conv_allow_winograd", which starts as True, lets 3 x 3 convolutions take a
            quarter of the multiplications, for a few times the rounding error.
        gpu_config: "matmul_allow_tf32" and "conv_allow_tf32" let float32 operands be rounded to
            TF32, which is faster. Both start as False.
        musa_config: The same two, and "float64_as_float32", which lets a card without float64
            compute it in float32. All start as False.
        device_config: Settings of a target that compiles whole graphs: "codegen_dir",
            "float_dtype", and its own, such as "device". Those left out stay as they are.
        unified_memory: Give the target's later tensors memory that the driver pages between the
            device and the host, so that they may exceed the device's own.
        cpu_fallback: Run an op or a dtype that a device lacks on the CPU, where it would raise.
            `hal.cpu_fallback_counts` says how often that has happened.
        deterministic: "ON" or "OFF", as `set_deterministic`.
        check_numerics: Raise RuntimeError at the first op that makes a NaN or an infinity.
        save_graphs: Write the IR after each compiler pass.
        save_graphs_path: The folder for that, which gets a folder for each compiled graph.
        tuning_hints: Settings such as `max_call_depth` and `jit_config`, which tune MindSpore's
            own compiler and runtime. They are stored for `get_context`, and have no other effect,
            but for three keys of `ascend_config` that let Ascend multiply float32 less precisely:
            "matmul_allow_hf32", "conv_allow_hf32" and "precision_mode".
    """
    _hints.check("set_context", tuning_hints)
    if mode is not None and (type(mode) is not int or mode not in (GRAPH_MODE, PYNATIVE_MODE)):
        raise ValueError(f"set_context: mode must be GRAPH_MODE or PYNATIVE_MODE, but is {mode!r}")
    if save_graphs is not None and not isinstance(save_graphs, int):
        raise TypeError(f"set_context: save_graphs must be a bool, but is {save_graphs!r}")
    folder = None if save_graphs_path is None else os.path.abspath(save_graphs_path)

    for name, switch in (("unified_memory", unified_memory), ("cpu_fallback", cpu_fallback)):
        if switch is not None and not isinstance(switch, bool):
            raise TypeError(f"set_context: {name} must be a bool, but is {switch!r}")
    if check_numerics is not None and not isinstance(check_numerics, bool):
        raise TypeError(f"set_context: check_numerics must be a bool, but is {check_numerics!r}")
    if deterministic not in (None, "ON", "OFF"):
        raise ValueError(
            f"set_context: deterministic must be 'ON' or 'OFF', but is {deterministic!r}"
        )
    options = {("GPU", name): on for name, on in _flags("gpu_config", gpu_config, _GPU_OPTIONS)}
    for name, is_on in _flags("musa_config", musa_config, _MUSA_OPTIONS):
        options["MUSA", name] = is_on
    for _, is_allowed in _flags("cpu_config", cpu_config, ("conv_allow_winograd",)):
        options[_NO_WINOGRAD] = not is_allowed
    if "ascend_config" in tuning_hints:
        tuning_hints["ascend_config"] = (
            _hints.values["ascend_config"] | tuning_hints["ascend_config"]
        )
        options |= _ascend_options(tuning_hints["ascend_config"])

    target = settings.device_target if device_target is None else device_target
    if device_id is None:
        stays = devices.checked_target("set_context", target) == settings.device_target
        device_id = settings.device_id if stays else devices.default_index(target)
    device = devices.open_device("set_context", target, device_id)
    if unified_memory is not None:
        options[target, "unified_memory"] = unified_memory
    switches = (target, device_id) != (settings.device_target, settings.device_id)
    if options or switches or (deterministic, cpu_fallback, device_config) != (None, None, None):
        _C.stop_tracing("it changes the device or its options")
    config = None if device_config is None else _checked_device_config(target, device_config)
    devices.set_options(options)
    if config is not None:
        devices.graph_targets[target].configure(config)
    if deterministic is not None and deterministic != settings.deterministic:
        devices.set_deterministic(deterministic == "ON")
        settings.deterministic = deterministic
    if cpu_fallback is not None:
        _C.set_fallback(devices.find("set_context", devices.HOST) if cpu_fallback else None)
        settings.cpu_fallback = cpu_fallback

    device.make_current()
    settings.device_target, settings.device_id = target, device_id
    _hints.values.update(tuning_hints)
    if check_numerics is not None:
        _C.set_check_numerics(check_numerics)
        settings.check_numerics = check_numerics
    if mode is not None:
        settings.mode = mode
    if save_graphs is not None:
        settings.save_graphs = bool(save_graphs)
    if folder is not None:
        settings.save_graphs_path = folder


def set_device(device_target: str, device_id: int | None = None) -> None:
    """Choose where new tensors are created, as `set_context` does."""
    set_context(
        device_target=devices.checked_target("set_device", device_target), device_id=device_id
    )


class _DeviceInfo(NamedTuple):
    device_target: str
    device_id: int


def get_current_device() -> _DeviceInfo:
    """Where new tensors are created, as `device_target` and `device_id`."""
    return _DeviceInfo(settings.device_target, settings.device_id)


def set_deterministic(deterministic: bool) -> None:
    """Run only kernels that give the same bits each time: nothing is tuned, and no choice used."""
    if not isinstance(deterministic, bool):
        raise TypeError(f"set_deterministic: it takes a bool, but got {deterministic!r}")
    set_context(deterministic="ON" if deterministic else "OFF")


def get_context(attr_key: str) -> Any:
    """The value of one of `set_context`'s settings."""
    enabled = devices.enabled_options
    graphs = devices.graph_targets.get(settings.device_target)
    known = {
        **vars(settings),
        **_hints.values,
        "cpu_config": {"conv_allow_winograd": _NO_WINOGRAD not in enabled},
        "gpu_config": {name: ("GPU", name) in enabled for name in _GPU_OPTIONS},
        "musa_config": {name: ("MUSA", name) in enabled for name in _MUSA_OPTIONS},
        "device_config": copy.deepcopy(graphs.config) if graphs else {},
        "unified_memory": (settings.device_target, "unified_memory") in enabled,
    }
    if attr_key not in known:
        raise ValueError(f"get_context: {attr_key!r} is not one of {', '.join(known)}")
    return known[attr_key]


def _ascend_options(config: Mapping[str, Any]) -> dict[tuple[str, str], bool]:
    names = ("matmul_allow_hf32", "conv_allow_hf32")
    flags = dict(_flags("ascend_config", {x: config.get(x, False) for x in names}, names))
    flags["allow_fp32_to_fp16"] = config.get("precision_mode") == "allow_fp32_to_fp16"
    return {("Ascend", name): is_on for name, is_on in flags.items()}


def _checked_device_config(target: str, config: object) -> Mapping[str, Any]:
    if not isinstance(config, Mapping):
        raise TypeError(f"set_context: device_config must be a dict, but is {config!r}")
    if target not in devices.graph_targets:
        raise ValueError(
            f"set_context: device_config is for targets that compile whole graphs, not for {target}"
        )
    return devices.graph_targets[target].checked_config(config)


def _flags(setting: str, config: object, known: tuple[str, ...]) -> list[tuple[str, bool]]:
    if config is None:
        return []
    if not isinstance(config, Mapping):
        raise TypeError(f"set_context: {setting} must be a dict, but is {config!r}")
    for name, value in config.items():
        if name not in known:
            raise ValueError(f"set_context: {setting} takes {known}, but has {name!r}")
        if not isinstance(value, bool):
            raise TypeError(f"set_context: {name} must be a bool, but is {value!r}")
    return list(config.items())


set_context()
