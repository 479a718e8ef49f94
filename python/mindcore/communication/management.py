"""Ranks and groups."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Sequence

from mindcore import _C, context
from mindcore.common import devices
from mindcore.communication import job as jobs

__all__ = [
    "HCCL_WORLD_COMM_GROUP", "MCCL_WORLD_COMM_GROUP", "NCCL_WORLD_COMM_GROUP", "GlobalComm",
    "create_group", "destroy_group", "get_group_rank_from_world_rank", "get_group_size",
    "get_local_rank", "get_local_rank_size", "get_process_group_ranks", "get_rank",
    "get_world_rank_from_group_rank", "init", "release", "set_timeout",
]  # fmt: skip

HCCL_WORLD_COMM_GROUP = "hccl_world_group"
MCCL_WORLD_COMM_GROUP = "mccl_world_group"
NCCL_WORLD_COMM_GROUP = "nccl_world_group"
WORLD = HCCL_WORLD_COMM_GROUP  # MindSpore's default on every device
DEFAULT_TIMEOUT = 1800.0

_WORLDS = HCCL_WORLD_COMM_GROUP, MCCL_WORLD_COMM_GROUP, NCCL_WORLD_COMM_GROUP
_BACKENDS = "hccl", "mccl", "nccl"

_groups: dict[str, tuple[int, ...]] = {}


class GlobalComm:
    """What `init` has chosen. The name of any back end's world stands for the one world."""

    BACKEND = "hccl"
    WORLD_COMM_GROUP = HCCL_WORLD_COMM_GROUP
    INITED = False
    _job = jobs.Job()


def init(backend_name: str | None = None, *, timeout: float | None = None) -> None:
    """Join the ranks that mpirun has started. Without mpirun, the world is this process alone.

    From here on, a GPU of the default `device_id` is the one of this process's local rank.

    Args:
        backend_name: By default each device uses its own layer: MPI on the CPU, NCCL on a GPU.
            "mccl" sends the tensors of every device through the host, unless the target is "MUSA",
            whose own layer has that name.
        timeout: As `set_timeout`; at first 30 minutes.
    """
    if backend_name not in (None, *_BACKENDS):
        raise ValueError(f"init: backend_name must be one of {_BACKENDS}, but is {backend_name!r}")
    seconds = DEFAULT_TIMEOUT if timeout is None else _checked_timeout("init", timeout)
    if GlobalComm.INITED:
        if GlobalComm._job.size > 1 and backend_name not in (None, GlobalComm.BACKEND):
            raise ValueError(
                f"init: an earlier call has chosen {GlobalComm.BACKEND!r}, not {backend_name!r}"
            )
        if timeout is not None:
            set_timeout(seconds)
        return
    _C.stop_tracing("it calls communication.init()")
    target = context.settings.device_target
    GlobalComm._job = job = jobs.join(backend_name == "mccl" and target != "MUSA", seconds)
    devices.local_rank = job.neighbours(range(job.size)).index(job.rank)
    devices.groups_version += 1
    if context.settings.device_id == 0:
        context.set_context(device_id=devices.default_index(target))
    if job.world is not None:
        job.world.load_layer(_C.current_device())
    GlobalComm.BACKEND = backend_name or ("nccl" if target == "GPU" else "mccl")
    GlobalComm.WORLD_COMM_GROUP = f"{GlobalComm.BACKEND}_world_group"
    GlobalComm.INITED = True


def release() -> None:
    """Wait for every rank to leave, as the end of the program does. No rank can join again."""
    if (world := GlobalComm._job.world) is not None:
        world.leave()
    GlobalComm.INITED = False
    _groups.clear()


def set_timeout(seconds: float) -> None:
    """Set how long a collective waits for the other ranks before it raises RuntimeError."""
    seconds = _checked_timeout("set_timeout", seconds)
    if (world := GlobalComm._job.world) is not None:
        world.set_timeout(seconds)


def _checked_timeout(caller: str, seconds: float) -> float:
    if not isinstance(seconds, numbers.Real) or isinstance(seconds, bool):
        raise TypeError(f"{caller}: the time-out must be a number of seconds, but is {seconds!r}")
    if not seconds > 0:
        raise ValueError(f"{caller}: the time-out must be above 0, but is {seconds}")
    return float(seconds)


def joined(caller: str) -> jobs.Job:
    """The job. Before `init`, that is one process, unless a launcher has started more."""
    if GlobalComm._job.world is None and not GlobalComm.INITED and jobs.launched_size() > 1:
        raise RuntimeError(f"{caller}: call communication.init() first")
    return GlobalComm._job


def ranks_of(caller: str, group: object) -> tuple[int, ...]:
    """The world ranks of a group's members."""
    if not isinstance(group, str):
        raise TypeError(f"{caller}: group must be a str, but is {group!r}")
    if group in _WORLDS:
        return tuple(range(joined(caller).size))
    if group not in _groups:
        raise ValueError(f"{caller}: there is no group {group!r}")
    return _groups[group]


def position_in(caller: str, group: str, rank: int | None = None) -> int:
    """The place in a group of a world rank; by default, of this process."""
    ranks = ranks_of(caller, group)
    rank = joined(caller).rank if rank is None else rank
    if rank not in ranks:
        raise ValueError(f"{caller}: rank {rank!r} is not in the group {group!r} of {list(ranks)}")
    return ranks.index(rank)


def member_of(caller: str, group: str, position: object) -> int:
    """The world rank at a place in a group."""
    ranks = ranks_of(caller, group)
    if type(position) is not int or not 0 <= position < len(ranks):
        raise ValueError(
            f"{caller}: the group {group!r} has ranks 0 to {len(ranks) - 1}, but got {position!r}"
        )
    return ranks[position]


def get_process_group_ranks(group: str = WORLD) -> list[int]:
    """The world ranks of a group's members."""
    return list(ranks_of("get_process_group_ranks", group))


def get_rank(group: str = WORLD) -> int:
    """This process's place in a group."""
    return position_in("get_rank", group)


def get_group_size(group: str = WORLD) -> int:
    """The number of processes in a group."""
    return len(ranks_of("get_group_size", group))


def get_local_rank(group: str = WORLD) -> int:
    """This process's place among a group's members on this machine."""
    position_in("get_local_rank", group)
    job = joined("get_local_rank")
    return job.neighbours(ranks_of("get_local_rank", group)).index(job.rank)


def get_local_rank_size(group: str = WORLD) -> int:
    """The number of a group's members on this machine."""
    return len(joined("get_local_rank_size").neighbours(ranks_of("get_local_rank_size", group)))


def get_world_rank_from_group_rank(group: str, group_rank_id: int) -> int:
    """The world rank of a group's member."""
    return member_of("get_world_rank_from_group_rank", group, group_rank_id)


def get_group_rank_from_world_rank(world_rank_id: int, group: str) -> int:
    """A process's place in a group."""
    return position_in("get_group_rank_from_world_rank", group, operator.index(world_rank_id))


def create_group(group: str, rank_ids: Sequence[int], options: None = None) -> None:
    """Name some world ranks, in the order of their places. Each member must call it; others may.

    Nothing is sent until the group's first collective. There are no `options`.
    """
    if not isinstance(group, str) or not group or group in _WORLDS or options is not None:
        raise ValueError(
            "create_group: needs a name that no world has, and no options, "
            f"but got {group!r} and {options!r}"
        )
    size, ranks = joined("create_group").size, tuple(map(operator.index, rank_ids))
    if not ranks or len(set(ranks)) < len(ranks) or not set(ranks) <= set(range(size)):
        raise ValueError(f"create_group: needs distinct ranks below {size}, but got {list(ranks)}")
    if _groups.setdefault(group, ranks) != ranks:
        raise ValueError(f"create_group: {group!r} already names {list(_groups[group])}")


def destroy_group(group: str) -> None:
    """Forget a name that `create_group` has given."""
    if group not in _groups:
        raise ValueError(f"destroy_group: create_group has made no group {group!r}")
    del _groups[group]
    devices.groups_version += 1
