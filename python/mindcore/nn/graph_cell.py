"""A Cell that runs a graph from a file."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from mindcore import _C
from mindcore.common.parameter import Parameter, ParameterTuple
from mindcore.common.tensor import Tensor
from mindcore.nn.cell import Cell

if TYPE_CHECKING:
    from mindcore.aot.stored import StoredGraph


class GraphCell(Cell):
    """Runs a graph that `mindcore.load` has read, with Parameters of its own.

    It takes arguments like those that it was exported with, and `set_train` does not change it.

    Args:
        graph: What `load` gave.
        params_init: Values to start with in place of the file's, by Parameter name. Names that the
            graph lacks are ignored.
        obf_random_seed: Not supported.
    """

    def __init__(
        self,
        graph: StoredGraph,
        params_init: dict[str, Tensor] | None = None,
        obf_random_seed: None = None,
    ) -> None:
        from mindcore.aot.stored import StoredGraph  # It would slow `import mindcore` down.

        super().__init__()
        if not isinstance(graph, StoredGraph):
            raise TypeError(f"GraphCell: needs what load() gives, but got {type(graph).__name__}")
        if obf_random_seed is not None:
            raise NotImplementedError("GraphCell: obfuscated graphs are not supported")
        values = {} if params_init is None else params_init
        if not isinstance(values, dict) or not all(
            isinstance(name, str) and isinstance(value, Tensor) for name, value in values.items()
        ):
            raise TypeError("GraphCell: params_init must be a dict from names to Tensors")
        self.graph = graph
        self._state = tuple(graph.new_state())
        self.weights = ParameterTuple(x for x in self._state if isinstance(x, Parameter))
        for index, tensor in enumerate(self._state):
            if type(tensor) is Tensor:
                setattr(self, f"_tensor_{index}", tensor)  # so that `to` moves it
        for parameter in self.weights:
            if (value := values.get(parameter.name)) is not None:
                parameter.set_data(_C.moved(value, _C.device_of(parameter)))

    def construct(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.graph.call(self._state, args, kwargs)

    def extend_repr(self) -> str:
        return self.graph.name
