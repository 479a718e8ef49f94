"""Reads what an optimizer is given: its parameters, their groups and their learning rates."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from mindcore import _C
from mindcore.common import dtype as mstype
from mindcore.common.parameter import Parameter
from mindcore.common.tensor import Tensor
from mindcore.nn import arguments
from mindcore.nn.cell import Cell
from mindcore.nn.learning_rate_schedule import LearningRateSchedule

Params: TypeAlias = Iterable[Parameter] | Iterable[Mapping[str, Any]]
LearningRate: TypeAlias = float | Tensor | Iterable[float] | Cell
WeightDecay: TypeAlias = float | Cell

_GROUP_KEYS = ("params", "lr", "weight_decay", "grad_centralization", "order_params")


class Member(NamedTuple):
    """A parameter, and the settings of its group."""

    parameter: Parameter
    rate: Parameter | Cell
    weight_decay: WeightDecay
    is_centralized: bool


class RateTable(LearningRateSchedule):
    """A rate for each step, or one for all. A step past the table's end is an IndexError."""

    def __init__(self, rates: Parameter) -> None:
        super().__init__()
        self.learning_rate = rates

    def construct(self, global_step: Tensor) -> Tensor:
        if self.learning_rate.ndim == 0:
            return self.learning_rate
        return _C.ops.gather(self.learning_rate, global_step, axis=0, wrap=False)


def read_rate(owner: Cell, rate: Any, name: str) -> Parameter | Cell:
    """A Parameter of this name for a fixed rate, or else a schedule."""
    if isinstance(rate, Cell):
        return rate
    rate = rate.asnumpy().tolist() if isinstance(rate, Tensor) else rate
    if isinstance(rate, str) or not isinstance(rate, Iterable):
        return Parameter(Tensor(arguments.number(owner, "learning_rate", rate)), name)
    rates = [arguments.number(owner, "each learning_rate", item) for item in rate]
    if not rates:
        raise ValueError(f"{owner.cls_name}: the list of learning rates is empty")
    return RateTable(Parameter(Tensor(np.array(rates), mstype.float32), name))


def read_weight_decay(owner: Cell, decay: Any) -> WeightDecay:
    """A number, or a schedule."""
    return decay if isinstance(decay, Cell) else arguments.number(owner, "weight_decay", decay)


def read_parameters(owner: Cell, parameters: Any) -> list[Any]:
    """The items of a list of parameters or of groups."""
    if isinstance(parameters, Tensor | Mapping) or not isinstance(parameters, Iterable):
        raise TypeError(
            f"{owner.cls_name}: needs a list of Parameters or of groups, "
            f"but got {type(parameters).__name__}"
        )
    items = list(parameters)
    if not items:
        raise ValueError(f"{owner.cls_name}: a list of parameters is empty")
    return items


def read_groups(
    owner: Cell, groups: list[Any], rate: Parameter | Cell, weight_decay: WeightDecay
) -> list[Member]:
    """Each parameter of the groups, in order. The last two arguments are the defaults."""
    members: list[Member] = []
    order = None
    for index, group in enumerate(groups):
        if not isinstance(group, Mapping):
            raise TypeError(f"{owner.cls_name}: got both groups and a {type(group).__name__}")
        for key in group:
            arguments.choice(owner, "a group's key", key, _GROUP_KEYS)
        if list(group) == ["order_params"]:
            order = read_parameters(owner, group["order_params"])
            continue
        if "params" not in group or "order_params" in group:
            raise ValueError(
                f"{owner.cls_name}: a group needs 'params', or 'order_params' alone, "
                f"but has {list(group)}"
            )
        name = f"learning_rate_group_{index}"
        settings = (
            read_rate(owner, group["lr"], name) if "lr" in group else rate,
            read_weight_decay(owner, group.get("weight_decay", weight_decay)),
            arguments.flag(owner, "grad_centralization", group.get("grad_centralization", False)),
        )
        members += [Member(x, *settings) for x in read_parameters(owner, group["params"])]
    if order is None:
        return members
    places = {id(parameter): place for place, parameter in enumerate(order)}
    if len(order) != len(members) or places.keys() != {id(x.parameter) for x in members}:
        raise ValueError(f"{owner.cls_name}: order_params must list each grouped parameter once")
    return sorted(members, key=lambda member: places[id(member.parameter)])


def check_parameters(owner: Cell, parameters: list[Any]) -> None:
    """Each must be a float Parameter, and occur once."""
    seen: set[int] = set()
    for parameter in parameters:
        if not isinstance(parameter, Parameter):
            raise TypeError(f"{owner.cls_name}: needs Parameters, not {type(parameter).__name__}")
        if not parameter.dtype.is_floating_point:
            raise TypeError(
                f"{owner.cls_name}: cannot train {parameter.name!r} of dtype {parameter.dtype}; "
                "give it requires_grad=False"
            )
        if id(parameter) in seen:
            raise ValueError(f"{owner.cls_name}: the parameter {parameter.name!r} is given twice")
        seen.add(id(parameter))
