"""`compile_automap`, `export`, and the functions that load what they write."""

from __future__ import annotations

import os
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from mindcore import _C, graph_back_ends
from mindcore.aot import files, precision, stored
from mindcore.aot.recording import record
from mindcore.common import devices
from mindcore.common import dtype as mstype
from mindcore.common.parameter import Parameter
from mindcore.common.tensor import Tensor

SUFFIX = ".mindir"
CODEGEN_FILE = "automap" + SUFFIX

_Writer = Callable[[stored.StoredGraph, Path, Sequence[Tensor | None]], None]


class CompiledFunction:
    """One graph, which is called like the function that it was made from."""

    def __init__(self, graph: stored.StoredGraph, state: Sequence[Tensor | None]) -> None:
        self._graph = graph
        self._state = tuple(state)
        self.__name__ = graph.name
        self.__signature__ = graph.interface.signature

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._graph.call(self._state, args, kwargs)

    def parameters_dict(self) -> OrderedDict[str, Parameter]:
        """The Parameters that calls read and update, by their names in the file."""
        pairs = zip(self._graph.state, self._state, strict=True)
        return OrderedDict((state.name, x) for state, x in pairs if isinstance(x, Parameter))


def compile_automap(
    fn: Callable[..., Any],
    example_args: Sequence[Any],
    example_kwargs: Mapping[str, Any] | None,
    codegen_dir: str | os.PathLike[str],
    options: Mapping[str, Any] | None = None,
) -> CompiledFunction:
    """Compile `fn` now, for the current device, and store it for `load_codegen_dir`.

    The result has `fn`'s signature, and takes arguments like the example's. Compiling changes no
    tensor. Calls read and update the very Parameters that `fn` uses; Python values stay as they
    are now.

    Args:
        fn: A function or a Cell that can be one graph.
        example_args: Positional arguments, made of Tensors, constants and containers of them.
        example_kwargs: Keyword arguments of that kind.
        codegen_dir: A folder, created if need be, in which one file is written. A back end
            that compiles whole graphs adds a folder.
        options: `{"float_dtype": "half"}` or `"bfloat16"` runs float32 matrix products,
            convolutions and attention in that type. The default is `"float"`.
    """
    dtype = _float_dtype(options)
    if not isinstance(example_args, tuple | list) or not isinstance(example_kwargs, Mapping | None):
        raise TypeError(
            "compile_automap: needs a tuple of arguments and a dict of keyword arguments, but got "
            f"{type(example_args).__name__} and {type(example_kwargs).__name__}"
        )
    path = checked_path("compile_automap", "codegen_dir", codegen_dir) / CODEGEN_FILE
    if os.path.lexists(path) and not files.is_graph_file(path):
        raise FileExistsError(f"compile_automap: {str(path)!r} exists, and is no graph file")
    device = _C.current_device()
    graph, state = record("compile_automap", fn, example_args, example_kwargs or {}, dtype, device)
    with graph_back_ends.compiling_stored_graph(path.parent):
        _C.compile_graph(graph.on(device))
    _write("compile_automap", graph, path, state)
    return CompiledFunction(graph, state)


def load_codegen_dir(codegen_dir: str | os.PathLike[str]) -> CompiledFunction:
    """The function that `compile_automap` stored, with Parameters of its own on the current device.

    Raises ValueError if the folder's file is damaged.
    """
    path = checked_path("load_codegen_dir", "codegen_dir", codegen_dir) / CODEGEN_FILE
    graph = stored.read("load_codegen_dir", path)
    if (device := _C.current_device()).target in devices.graph_targets:
        with graph_back_ends.compiling_stored_graph(path.parent):  # Its work may be there already.
            _C.compile_graph(graph.on(device))
    return CompiledFunction(graph, graph.new_state())


def export(
    net: Callable[..., Any],
    *inputs: Any,
    file_name: str | os.PathLike[str],
    file_format: str = "MINDIR",
) -> None:
    """Write what `net(*inputs)` computes to a file, with the present values of its Parameters.

    Args:
        net: A Cell or a function that can be one graph. Its tensors stay as they are.
        inputs: Examples. The graph takes these shapes, dtypes and constants only.
        file_name: ".mindir" or ".onnx" is appended unless it ends so.
        file_format: "MINDIR", which here is mindcore's own format and not MindSpore's, or "ONNX",
            which needs the extra `onnx`.
    """
    if file_format not in ("MINDIR", "ONNX"):
        raise ValueError(f'export: file_format must be "MINDIR" or "ONNX", but is {file_format!r}')
    path = checked_path("export", "file_name", file_name)
    if os.fspath(file_name).endswith(os.sep) or not path.name:
        raise ValueError(f"export: file_name must name a file, but is {file_name!r}")
    suffix = SUFFIX
    writer: _Writer = stored.StoredGraph.write
    if file_format == "ONNX":
        from mindcore.aot.to_onnx import model  # It needs the extra.

        suffix, writer = ".onnx", model.write
    graph, state = record("export", net, inputs, {}, mstype.float32, None)
    _write("export", graph, path.with_name(path.name.removesuffix(suffix) + suffix), state, writer)


def load(file_name: str | os.PathLike[str]) -> stored.StoredGraph:
    """Read and verify a file that `export` wrote, for `nn.GraphCell`. No code in it runs.

    Raises ValueError for a file that is damaged, of a newer version, or of another format.
    """
    return stored.read("load", checked_path("load", "file_name", file_name))


def _write(
    caller: str,
    graph: stored.StoredGraph,
    path: Path,
    state: list[Tensor | None],
    writer: _Writer = stored.StoredGraph.write,
) -> None:
    try:
        writer(graph, path, state)
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{caller}: cannot store {graph.name}: {error}") from None


def checked_path(caller: str, name: str, value: object) -> Path:
    _C.stop_tracing(f"it calls {caller}")
    if not isinstance(value, str | os.PathLike):
        raise TypeError(f"{caller}: {name} must be a path, but is {type(value).__name__}")
    return Path(value)


def _float_dtype(options: object) -> mstype.Type:
    if not isinstance(options, Mapping | None):
        raise TypeError(f"compile_automap: options must be a dict, but is {type(options).__name__}")
    rest = dict(options or {})
    name = rest.pop("float_dtype", "float")
    if rest:
        raise ValueError(
            f"compile_automap: there is no option {next(iter(rest))!r}, only 'float_dtype'"
        )
    return precision.named("compile_automap", name)
