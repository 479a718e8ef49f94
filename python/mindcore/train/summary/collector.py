"""SummaryCollector."""

from __future__ import annotations

import inspect
import os
import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mindcore import nn, ops
from mindcore.common.tensor import Tensor
from mindcore.communication import management
from mindcore.ops import checks
from mindcore.train.callback.base import Callback, RunContext, loss_in
from mindcore.train.summary import lineage
from mindcore.train.summary.summary_record import SummaryRecord

_NAME = "SummaryCollector"
_SWITCHES = (
    "collect_metric", "collect_graph", "collect_train_lineage", "collect_eval_lineage",
    "collect_input_data", "collect_dataset_graph",
)  # fmt: skip
_HISTOGRAMS = 5  # unless histogram_regular chooses
_IMAGES = 4  # of a batch
_TENSOR_RECORDS = 20  # in a run, unless collect_tensor_freq is given


class SummaryCollector(Callback):
    """Writes a Model's run for `tensorboard --logdir`: the loss, the learning rate, the metrics,
    input images, histograms of weights, the graph, the hyperparameters and the lineage.

    Args:
        summary_dir: The folder of this run. In a job of several ranks, each has `rank_N` in it.
        collect_freq: The steps between two records of the scalars.
        num_process: Has no effect.
        collect_specified_data: A dict of the switches `collect_metric`, `collect_graph`,
            `collect_train_lineage`, `collect_eval_lineage`, `collect_input_data` and
            `collect_dataset_graph`, and of `histogram_regular`, a pattern for the start of the
            Parameters' names. Without one, the first five trainable Parameters get histograms.
        keep_default_action: Whether what that dict does not name is collected.
        custom_lineage_data: More hyperparameters. They replace those of the same name.
        collect_tensor_freq: The steps between images and histograms. By default a run has about 20.
        max_file_size: As for SummaryRecord.
        export_options: Not supported.
    """

    def __init__(
        self,
        summary_dir: str | os.PathLike[str],
        collect_freq: int = 10,
        num_process: int = 32,
        collect_specified_data: Mapping[str, Any] | None = None,
        keep_default_action: bool = True,
        custom_lineage_data: Mapping[str, Any] | None = None,
        collect_tensor_freq: int | None = None,
        max_file_size: int | None = None,
        export_options: None = None,
    ) -> None:
        if export_options is not None:
            raise ValueError(f"{_NAME}: export_options is not supported")
        if not isinstance(keep_default_action, bool):
            raise TypeError(f"{_NAME}: keep_default_action is no bool, but {keep_default_action!r}")
        self._folder = Path(summary_dir).absolute()
        self._period = checks.integer(_NAME, "collect_freq", collect_freq, 1)
        if collect_tensor_freq is not None:
            checks.integer(_NAME, "collect_tensor_freq", collect_tensor_freq, 1)
        if max_file_size is not None:
            checks.integer(_NAME, "max_file_size", max_file_size, 0)
        self._tensor_period, self._max_file_size = collect_tensor_freq, max_file_size
        self._wanted, self._pattern = _choices(collect_specified_data, keep_default_action)
        self._has_default_histograms = keep_default_action
        custom = {} if custom_lineage_data is None else custom_lineage_data
        self._custom = lineage.settings(_NAME, custom)
        self._step = 0  # the latest of training
        self._facts: dict[str, Any] = {"hyperparameters": dict(self._custom)}
        self._training: Any = None  # the callback parameters, while it lasts
        self._depth = 0  # A callback may evaluate with this collector in mid-training.

    def __enter__(self) -> SummaryCollector:
        if not self._depth:
            folder = self._folder
            if management.GlobalComm.INITED and management.get_group_size() > 1:
                folder /= f"rank_{management.get_rank()}"
            self._record = SummaryRecord(folder, max_file_size=self._max_file_size)
        self._depth += 1
        return self

    def __exit__(self, *err: object) -> None:
        self._depth -= 1
        if self._depth:
            return
        params, self._training = self._training, None
        with self._record:
            # Not in `on_train_end`, after which a ModelCheckpoint may still save.
            if params is not None and "collect_train_lineage" in self._wanted:
                error = err[1] if err else None
                self._facts["status"] = "finished" if error is None else f"raised {error!r}"
                self._note_progress(params)
                if error is None and os.path.isfile(path := params.latest_ckpt_file or ""):
                    self._facts |= lineage.of_checkpoint(path)
                self._record.add_lineage(self._facts)
                self._record.record(self._step)

    def on_train_begin(self, run_context: RunContext) -> None:
        self._training = params = run_context.original_args()
        self._step, self._is_first_step = params.cur_step_num, True
        self._last_scalars = self._last_tensors = self._step
        self._loss: float | None = None
        self._rate: float | None = None
        self._facts = {"status": "running", "hyperparameters": dict(self._custom)}
        if "collect_train_lineage" in self._wanted:
            self._facts["dataset"] = self._described(params.train_dataset)

    def on_train_step_begin(self, run_context: RunContext) -> None:
        """The rate is read now: after the last step, a list of rates has no more."""
        params = run_context.original_args()
        is_due = self._is_first_step or params.cur_step_num - self._last_scalars >= self._period
        self._rate = _rate(params.optimizer) if is_due or params.dataset_sink_mode else None

    def on_train_step_end(self, run_context: RunContext) -> None:
        params = run_context.original_args()
        self._step, is_first = params.cur_step_num, self._is_first_step
        if is_first:
            self._is_first_step = False
            self._describe_run(params)
        steps = params.epoch_num * params.batch_num
        tensor_period = self._tensor_period or max(self._period, steps // _TENSOR_RECORDS)
        if is_first or self._step - self._last_tensors >= tensor_period:
            self._last_tensors = self._step
            self._add_tensors(params)
            self._record.record(self._step)
        if is_first or self._step - self._last_scalars >= self._period:
            self._record_scalars(params, is_first)

    def on_train_end(self, run_context: RunContext) -> None:
        if self._last_scalars != self._step:
            self._record_scalars(run_context.original_args(), False)

    def on_eval_end(self, run_context: RunContext) -> None:
        params = run_context.original_args()
        metrics = params.get("eval_results", params.metrics)
        if "collect_metric" in self._wanted:
            for name, value in metrics.items():
                if isinstance(number := lineage.plain(value), int | float):
                    self._record.add_value("scalar", f"eval/{name.removeprefix('eval_')}", number)
        if "collect_eval_lineage" in self._wanted:
            self._facts["metrics"] = {name: _storable(x) for name, x in metrics.items()}
            self._facts["valid_dataset"] = self._described(params.valid_dataset)
            self._record.add_lineage(self._facts)
        self._record.record(self._step)

    def _describe_run(self, params: Any) -> None:
        batch = params.train_dataset_element
        if "collect_train_lineage" in self._wanted:
            self._facts["hyperparameters"] = _hyperparameters(params, self._rate) | self._custom
        if self._facts["hyperparameters"]:
            self._record.add_hyperparameters(self._facts["hyperparameters"])
        if "collect_graph" in self._wanted:
            try:
                inputs = batch if params.loss_fn is None else batch[:1]
                self._record.add_graph(_forward_network(params), *inputs)
            except (RuntimeError, TypeError, ValueError) as error:
                warnings.warn(f"{_NAME}: the graph is left out: {error}", stacklevel=2)

    def _record_scalars(self, params: Any, is_first: bool) -> None:
        self._last_scalars, self._loss = self._step, loss_in(params.net_outputs)
        if "collect_metric" in self._wanted:
            for tag, value in ("loss", self._loss), ("learning_rate", self._rate):
                if value is not None:
                    self._record.add_value("scalar", tag, value)
        has_saved = params.latest_ckpt_file != self._facts.get("checkpoint")
        if "collect_train_lineage" in self._wanted and (is_first or has_saved):
            self._note_progress(params)  # at once, since the process may be killed
            self._record.add_lineage(self._facts)
        self._record.record(self._step)

    def _note_progress(self, params: Any) -> None:
        self._facts |= {"steps": self._step, "loss": self._loss}
        self._facts["checkpoint"] = params.latest_ckpt_file

    def _add_tensors(self, params: Any) -> None:
        data = params.train_dataset_element[0]
        is_image = isinstance(data, Tensor) and data.ndim == 4 and data.shape[1] in (1, 3)
        if "collect_input_data" in self._wanted and is_image and data.size:
            self._record.add_value("image", "input", data[:_IMAGES])
        network = _forward_network(params)
        if self._pattern is not None:
            chosen = [x for x in network.get_parameters() if self._pattern.match(x.name)]
        else:
            chosen = network.trainable_params()[: _HISTOGRAMS * self._has_default_histograms]
        for parameter in chosen:
            if ops.isfinite(parameter).any():  # A run that has diverged goes on as it would.
                self._record.add_value("histogram", parameter.name, parameter)

    def _described(self, dataset: Any) -> dict[str, Any]:
        """Its sources, and the stages that lead from them, each after its inputs."""
        stages, pending = [], [dataset]
        while pending:
            stages.append(pending.pop())
            pending += getattr(stages[-1], "children", [])
        found: dict[str, Any] = {
            "sources": [
                {"type": type(x).__name__}
                | {name: getattr(x, name) for name in ("dataset_dir", "usage") if hasattr(x, name)}
                for x in reversed(stages)
                if not getattr(x, "children", [])
            ]
        }
        if "collect_dataset_graph" in self._wanted:
            found["pipeline"] = [type(x).__name__ for x in reversed(stages)]
        return found


def _choices(given: object, default: bool) -> tuple[set[str], re.Pattern[str] | None]:
    if not isinstance(given, Mapping | None):
        raise TypeError(f"{_NAME}: collect_specified_data must be a dict, but is {given!r}")
    switches = dict.fromkeys(_SWITCHES, default) | dict(given or {})
    pattern = switches.pop("histogram_regular", None)
    for name, value in switches.items():
        checks.one_of(_NAME, "a key", name, (*_SWITCHES, "histogram_regular"))
        if not isinstance(value, bool):
            raise TypeError(f"{_NAME}: {name} must be a bool, but is {value!r}")
    if not isinstance(pattern, str | None):
        raise TypeError(f"{_NAME}: histogram_regular must be a str, but is {pattern!r}")
    try:
        compiled = None if pattern is None else re.compile(pattern)
    except re.error as error:
        raise ValueError(f"{_NAME}: histogram_regular is no pattern: {error}") from None
    return {name for name, is_on in switches.items() if is_on}, compiled


def _forward_network(params: Any) -> Any:
    network = params.network
    return network.network if isinstance(network, nn.TrainOneStepCell) else network


def _rate(optimizer: object) -> Any:
    """That of the coming step. If groups have their own, that of the first."""
    if not isinstance(optimizer, nn.Optimizer):
        return None
    rate = optimizer.get_lr()
    return lineage.plain(rate[0] if isinstance(rate, tuple) else rate)


def _storable(metric: object) -> Any:
    """A Metric of the user's may give anything."""
    if isinstance(metric, list | tuple):
        return [_storable(x) for x in metric]
    is_numeric = isinstance(metric, Tensor | np.ndarray | np.generic | int | float)
    return lineage.plain(metric) if is_numeric else str(metric)


def _hyperparameters(params: Any, rate: float | None) -> dict[str, Any]:
    network, optimizer = _forward_network(params), params.optimizer
    found = {
        "network": network.cls_name,
        "parameters": sum(x.size for x in network.trainable_params()),
        "epochs": params.epoch_num,
        "steps_per_epoch": params.batch_num,
    }
    if getattr(data := params.train_dataset_element[0], "ndim", 0):
        found["batch_size"] = len(data)
    if params.loss_fn is not None:
        found["loss_function"] = getattr(params.loss_fn, "__name__", type(params.loss_fn).__name__)
    if isinstance(optimizer, nn.Optimizer):
        found |= {"optimizer": optimizer.cls_name, "learning_rate": rate}
        for name in inspect.signature(type(optimizer).__init__).parameters:
            if isinstance(value := lineage.plain(getattr(optimizer, name, None)), lineage.Setting):
                # Some are kept rounded to float32, where 0.9 would read 0.8999999761581421.
                is_rounded = isinstance(value, float) and float(np.float32(value)) == value
                found.setdefault(name, np.float32(value) if is_rounded else value)
    return lineage.settings(_NAME, found)
