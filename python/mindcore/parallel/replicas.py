"""Which ranks train a network together, and how they come to start from equal Parameters."""

from __future__ import annotations

import zlib
from collections.abc import Iterable

import numpy as np

from mindcore import _C
from mindcore.common.parameter import Parameter
from mindcore.communication import collectives, management
from mindcore.parallel import exchange, settings, sharding


def with_others(group: str | None) -> str | None:
    """The group, unless this process is alone in it."""
    return group if group is not None and management.get_group_size(group) > 1 else None


def team_of(parameters: Iterable[Parameter], copies: str | None) -> str | None:
    """The ranks that hold parts of these Parameters or, in the group `copies`, the same ones."""
    groups = [x for x in (with_others(copies), *sharding.groups_of(parameters)) if x is not None]
    if len({management.ranks_of("team_of", group) for group in groups}) > 1:
        return management.WORLD
    return groups[0] if groups else None


def differs_within(parameter: Parameter, group: str) -> bool:
    """Whether another member of the group holds another part of its tensor."""
    members = set(management.get_process_group_ranks(group))
    return any(
        len(members.intersection(management.get_process_group_ranks(other))) > 1
        for other in sharding.groups_of([parameter])
    )


def check_copied(caller: str, parameters: Iterable[Parameter], group: str) -> None:
    """Gradients of different parts must not be added up."""
    for parameter in parameters:
        if differs_within(parameter, group):
            raise ValueError(
                f"{caller}: {parameter.name!r} is split among ranks of the group {group!r}; set "
                "data_parallel_group to a group of the ranks that hold the same part"
            )


def equalize(caller: str, parameters: Iterable[Parameter], copies: str | None) -> None:
    """Give all ranks the first one's values, as `parameter_broadcast` says.

    If the program has said nothing, that happens once the trainable Parameters are seen to differ.
    """
    listed, copies = list(parameters), with_others(copies)
    if (team := team_of(listed, copies)) is None:
        return
    shared = {team: [x for x in listed if not sharding.splits_of(x)]}
    if copies is not None and copies != team:
        parts = (x for x in listed if sharding.splits_of(x))
        shared[copies] = [x for x in parts if not differs_within(x, copies)]
    is_wanted = settings.get_auto_parallel_context("parameter_broadcast")
    for group, members in shared.items():
        if not is_wanted and not _needs_broadcast(caller, members, group):
            continue
        for parameter in members:
            _C.assign(parameter, collectives.broadcast(caller, parameter, 0, group))


def equalize_for_training(caller: str, parameters: Iterable[Parameter]) -> None:
    """`equalize` among the ranks that the context names."""
    copies = settings.data_parallel_group()
    if copies is None and settings.get_auto_parallel_context("parameter_broadcast"):
        copies = settings.get_auto_parallel_context("data_parallel_group")
    equalize(caller, parameters, copies)


def _needs_broadcast(caller: str, parameters: list[Parameter], group: str) -> bool:
    trained = [x for x in parameters if getattr(x, "requires_grad", True)]
    checksums = exchange.gathered(caller, [_checksum(x) for x in trained], group)
    if all(x == checksums[0] for x in checksums):
        return False
    is_allowed = not settings.was_given("parameter_broadcast")
    if management.get_rank(group) == 0:
        from mindcore import log  # Python's logging would slow `import mindcore` down.

        log.warning(
            "%s: the ranks start from different weights, %s; call set_seed with one seed "
            "before making the network, or set parameter_broadcast=True",
            caller,
            "so all take those of the first" if is_allowed else "and will never agree",
        )
    return is_allowed


def _checksum(parameter: Parameter) -> int:
    content = np.empty(parameter.size * parameter.itemsize, np.uint8)
    _C.to_buffer(parameter, content)
    return zlib.crc32(content.data)
