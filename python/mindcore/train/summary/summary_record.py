"""SummaryRecord."""

from __future__ import annotations

import math
import os
import time
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mindcore.common.tensor import Tensor
from mindcore.insight.scopes import scoped_nodes
from mindcore.nn.cell import Cell
from mindcore.ops import checks
from mindcore.train.summary import events, lineage

_PLUGINS = {"scalar": events.scalar, "histogram": events.histogram, "image": events.image}


class SummaryRecord:
    """Writes a run's values, graph and lineage to a new file, for `tensorboard --logdir`.

    It is a context manager. Each `record` reaches the file at once, and a fault always raises.

    Args:
        log_dir: The folder, which is created if need be.
        file_prefix: The start of the file's name.
        file_suffix: Its end.
        num_process: Has no effect, since the calling thread writes.
        network: Not supported: a graph needs inputs, which `add_graph` takes.
        max_file_size: In bytes. What does not fit is dropped, with a warning.
        raise_exception: Has no effect.
        export_options: Not supported.
    """

    def __init__(
        self,
        log_dir: str | os.PathLike[str],
        file_prefix: str = "events",
        file_suffix: str = "_MS",
        num_process: int = 32,
        network: None = None,
        max_file_size: int | None = None,
        raise_exception: bool = False,
        export_options: None = None,
    ) -> None:
        if network is not None:
            raise ValueError("SummaryRecord: network is not supported; use add_graph")
        if export_options is not None:
            raise ValueError("SummaryRecord: export_options is not supported")
        if os.sep in file_prefix + file_suffix:
            raise ValueError(f"SummaryRecord: a file's name cannot hold {os.sep!r}")
        self._room: float = math.inf
        if max_file_size is not None:
            self._room = checks.integer("SummaryRecord", "max_file_size", max_file_size, 0)
        self._pending: list[tuple[str, events.Value]] = []
        self._hyperparameters: dict[str, lineage.Setting] | None = None
        folder = Path(log_dir).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        # TensorBoard reads the files with "tfevents" in their names, in the order of those.
        name = f"{file_prefix}.out.tfevents.{time.time_ns()}.{os.getpid()}{file_suffix}"
        self._file = (folder / name).open("xb")
        self._write(events.record(file_version=events.FILE_VERSION))

    def __enter__(self) -> SummaryRecord:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def log_dir(self) -> str:
        """The full path of the file, as in MindSpore."""
        return os.fspath(self._file.name)

    def set_mode(self, mode: str) -> None:
        """Takes 'train' or 'eval'. Values are recorded alike in both."""
        checks.one_of("set_mode", "mode", mode, ("train", "eval"))

    def add_value(self, plugin: str, name: str, value: Any) -> None:
        """Keep a Tensor's present value for the next `record`.

        Args:
            plugin: 'scalar', 'histogram', or 'image' for (N, 1 or 3, H, W). Pixels lie in [0, 1] or
                [0, 255]; any other range is stretched to fit.
            name: The tag under which TensorBoard shows it.
            value: A Tensor, an array or a number.
        """
        checks.one_of("add_value", "plugin", plugin, tuple(_PLUGINS))
        if not isinstance(name, str) or not name:
            raise ValueError(f"add_value: name must be a str that is not empty, but is {name!r}")
        array = (value if isinstance(value, Tensor) else Tensor(value)).asnumpy()
        self._pending += [(plugin, x) for x in _PLUGINS[plugin](name, array.astype(np.float64))]

    def add_graph(self, network: Cell, *inputs: Any) -> bool:
        """Write at once the ops of `network(*inputs)`, grouped by Cell. False if they do not fit.

        The call must be one graph, as for `export`. It changes no tensor.
        """
        graph = events.graph(scoped_nodes("add_graph", network, inputs))
        return self._write(events.record(graph=graph))

    def add_hyperparameters(self, values: Mapping[str, Any]) -> bool:
        """Write at once the run's row of the HParams page. False if it does not fit.

        The values are numbers, bools, strs or paths. A run has only one such row.
        """
        if self._hyperparameters is not None:
            raise RuntimeError("add_hyperparameters: this run has its hyperparameters already")
        self._hyperparameters = lineage.settings("add_hyperparameters", values)
        row = lineage.hyperparameters(self._hyperparameters)
        return self._write(events.record(summary={"values": [row]}))

    def add_lineage(
        self, facts: Mapping[str, Any], checkpoint: str | os.PathLike[str] | None = None
    ) -> None:
        """Keep for the next `record` a text with these facts and the hyperparameters.

        Args:
            facts: Such as the dataset and the final metrics: JSON's types, tensors and paths.
            checkpoint: A file, whose path and SHA-256 are added.
        """
        if not isinstance(facts, Mapping) or "version" in facts:
            raise ValueError(f"add_lineage: needs a dict without 'version', but got {facts!r}")
        of_file = {} if checkpoint is None else lineage.of_checkpoint(checkpoint)
        fields = {"hyperparameters": self._hyperparameters or {}, **facts, **of_file}
        self._pending.append(("lineage", lineage.text(fields)))

    def record(
        self,
        step: int,
        train_network: None = None,
        plugin_filter: Callable[[str], bool] | None = None,
    ) -> bool:
        """Write the added values whose plugin passes the filter. False if they do not fit."""
        step = checks.integer("record", "step", step, 0)
        if train_network is not None:
            raise ValueError("record: train_network is not supported; use add_graph")
        values = [
            x for plugin, x in self._pending if plugin_filter is None or plugin_filter(plugin)
        ]
        is_written = self._write(events.record(step=step, summary={"values": values}))
        self._pending.clear()
        return is_written

    def _write(self, data: bytes) -> bool:
        if self._file.closed:
            raise RuntimeError(f"SummaryRecord: {self.log_dir} is closed")
        if len(data) > self._room:
            warnings.warn(f"SummaryRecord: {self.log_dir} has reached max_file_size", stacklevel=3)
            return False
        self._room -= len(data)
        self._file.write(data)
        self.flush()
        return True

    def flush(self) -> None:
        """Hand what has been recorded to the operating system."""
        if not self._file.closed:
            self._file.flush()

    def close(self) -> None:
        """Close the file. Values that were added after the last `record` are not written."""
        self._file.close()
