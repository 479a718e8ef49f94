"""mindcore: a deep-learning framework with MindSpore's API and a graph compiler of its own."""

from typing import TYPE_CHECKING

from mindcore import context, hal, nn, ops
from mindcore.capture.explaining import explain
from mindcore.capture.jit import JitFallbackWarning
from mindcore.common import dtype, lazy
from mindcore.common.api import (
    JitConfig,
    _no_grad,
    jit,
    jit_class,
    lazy_inline,
    ms_class,
    ms_function,
    mutable,
    no_grad,
    no_inline,
)
from mindcore.common.dlpack import from_dlpack
from mindcore.common.dtype import (
    Type,
    bfloat16,
    bool_,
    byte,
    double,
    dtype_to_nptype,
    float16,
    float32,
    float64,
    half,
    int8,
    int16,
    int32,
    int64,
    intc,
    intp,
    pytype_to_dtype,
    short,
    single,
    ubyte,
    uint8,
    uint16,
    uint32,
    uint64,
    uintc,
    uintp,
    ushort,
)
from mindcore.common.grad import grad, value_and_grad
from mindcore.common.jacobians import jacfwd, jacrev, jvp, vjp
from mindcore.common.parameter import Parameter, ParameterTuple
from mindcore.common.recompute import recompute
from mindcore.common.records import register_pytree_dataclass, register_pytree_namedtuple
from mindcore.common.seed import (
    default_generator,
    get_rng_state,
    get_seed,
    initial_seed,
    manual_seed,
    set_rng_state,
    set_seed,
)
from mindcore.common.sparse_tensor import RowTensor
from mindcore.common.tensor import Tensor
from mindcore.common.vmap import vmap
from mindcore.context import (
    COMPATIBLE,
    GRAPH_MODE,
    LAX,
    PYNATIVE_MODE,
    STRICT,
    ParallelMode,
    get_auto_parallel_context,
    get_context,
    get_current_device,
    reset_auto_parallel_context,
    set_auto_parallel_context,
    set_context,
    set_deterministic,
    set_device,
)
from mindcore.ops.function import is_tensor
from mindcore.ops.plans import Contraction, ContractionPlan

__version__ = __mindcore_version__ = "0.1.0"  # `compat.install` changes the first

from_numpy = Tensor.from_numpy
tensor = Tensor

_PACKAGES = (
    "amp", "aot", "armour", "boost", "communication", "compat", "dataset", "device_context", "hub",
    "log", "numpy", "parallel", "profiler", "runtime", "scipy", "train", "tuning",
)  # fmt: skip
_ON_FIRST_USE = {
    "mindcore.aot.api": ("compile_automap", "export", "load", "load_codegen_dir"),
    "mindcore.commands.check": ("run_check",),
    "mindcore.common.dtype": (
        "TensorType", "dtype_to_pytype", "float_", "get_py_obj_dtype", "int_", "list_", "long",
        "number", "string", "tensor_type", "tuple_", "type_none", "uint",
    ),
    "mindcore.insight.layers": ("summary",),
    "mindcore.log": ("get_level", "get_log_config"),
    "mindcore.profiler": ("Profiler",),
    "mindcore.runtime": (
        "Event", "Stream", "StreamCtx", "current_stream", "default_stream", "dispatch_threads_num",
        "empty_cache", "launch_blocking", "max_memory_allocated", "max_memory_reserved",
        "memory_allocated", "memory_reserved", "memory_stats", "memory_summary",
        "reset_max_memory_allocated", "reset_max_memory_reserved", "reset_peak_memory_stats",
        "set_cur_stream", "set_memory", "synchronize",
    ),
    "mindcore.train": (
        "Accuracy", "Callback", "CheckpointConfig", "ConfusionMatrix", "DynamicLossScaleManager",
        "EarlyStopping", "F1", "Fbeta", "FixedLossScaleManager", "History", "LambdaCallback",
        "LearningRateScheduler", "Loss", "LossMonitor", "LossScaleManager", "MAE", "MSE", "Metric",
        "Model", "ModelCheckpoint", "Perplexity", "Precision", "Recall", "ReduceLROnPlateau",
        "RunContext", "SummaryCollector", "SummaryRecord", "TimeMonitor", "Top1CategoricalAccuracy",
        "Top5CategoricalAccuracy", "TopKCategoricalAccuracy", "async_ckpt_thread_status",
        "build_train_network", "ckpt_to_safetensors", "get_metric_fn", "load_checkpoint",
        "load_param_into_net", "rearrange_inputs", "safetensors_to_ckpt", "save_checkpoint",
    ),
}  # fmt: skip
_SOURCES = {name: module for module, names in _ON_FIRST_USE.items() for name in names}
# `import *` must not hide Python's own types.
_NOT_EXPORTED = dict.fromkeys(("bool", "float", "int"), "mindcore.common.dtype")

if TYPE_CHECKING:
    from mindcore import tuning
    from mindcore.aot.api import compile_automap, export, load, load_codegen_dir
    from mindcore.commands.check import run_check as run_check
    from mindcore.insight.layers import summary as summary
    from mindcore.profiler import Profiler as Profiler
    from mindcore.train import Model as Model
    from mindcore.train import load_checkpoint as load_checkpoint
    from mindcore.train import load_param_into_net as load_param_into_net
    from mindcore.train import save_checkpoint as save_checkpoint
else:
    __getattr__, __dir__ = lazy.attributes(
        __name__, _SOURCES | _NOT_EXPORTED | {name: f"mindcore.{name}" for name in _PACKAGES}
    )

__all__ = [
    "COMPATIBLE", "GRAPH_MODE", "LAX", "PYNATIVE_MODE", "STRICT", "Contraction", "ContractionPlan",
    "JitConfig", "JitFallbackWarning", "ParallelMode", "Parameter", "ParameterTuple", "RowTensor",
    "Tensor", "Type", "_no_grad", "bfloat16", "bool_", "byte", "compile_automap", "context",
    "default_generator", "double", "dtype", "dtype_to_nptype", "explain", "export", "float16",
    "float32", "float64", "from_dlpack", "from_numpy", "get_auto_parallel_context", "get_context",
    "get_current_device", "get_rng_state", "get_seed", "grad", "hal", "half", "initial_seed",
    "int8", "int16", "int32", "int64", "intc", "intp", "is_tensor", "jacfwd", "jacrev", "jit",
    "jit_class", "jvp", "lazy_inline", "load", "load_codegen_dir", "manual_seed", "ms_class",
    "ms_function", "mutable", "nn", "no_grad", "no_inline", "ops", "pytype_to_dtype", "recompute",
    "register_pytree_dataclass", "register_pytree_namedtuple", "reset_auto_parallel_context",
    "set_auto_parallel_context", "set_context", "set_deterministic", "set_device", "set_rng_state",
    "set_seed", "short", "single", "tensor", "tuning", "ubyte", "uint8", "uint16", "uint32",
    "uint64", "uintc", "uintp", "ushort", "value_and_grad", "vjp", "vmap",
]  # fmt: skip
__all__ += [name for name in _SOURCES if name not in __all__]
