"""Streams and events. On a device that finishes each op at once, such as the CPU, none waits."""

from __future__ import annotations

import threading
import time
from typing import TypeVar

from mindcore import _C
from mindcore.common import devices
from mindcore.ops import checks

_Kind = TypeVar("_Kind")


class _HostEvent:
    """What `_C.Event` is to a device with streams."""

    def __init__(self) -> None:
        self._seconds = time.perf_counter()

    def milliseconds_until(self, end: _HostEvent) -> float:
        return (end._seconds - self._seconds) * 1000


class _Choices(threading.local):
    """This thread's current streams, by the name of their device."""

    def __init__(self) -> None:
        self.streams: dict[str, Stream] = {}


_chosen = _Choices()


def _checked(caller: str, value: object, kind: type[_Kind]) -> _Kind:
    if not isinstance(value, kind):
        raise TypeError(f"{caller}: needs a hal.{kind.__name__}, but got {type(value).__name__}")
    return value


def _leave_graph() -> None:
    _C.stop_tracing("it uses streams or events")


class Stream:
    """A queue of work on one device. Streams run independently, unless one waits for another.

    Args:
        priority: Has no effect.
        device_target: The device, by default the current one.
    """

    def __init__(self, priority: int = 0, *, device_target: str | None = None) -> None:
        checks.integer("Stream", "priority", priority)
        self._open(devices.find("Stream", device_target), is_default=False)

    def _open(self, device: _C.Device, is_default: bool) -> None:
        self._device = device
        self._native = _C.Stream(device, is_default) if device.is_asynchronous else None
        self._id = 0 if is_default else id(self)

    @property
    def id(self) -> int:
        """0 for a default stream. No two other streams have the same while they live."""
        return self._id

    @property
    def device(self) -> str:
        """A name such as "GPU:0"."""
        return self._device.name

    @property
    def device_id(self) -> int:
        """The number of the device."""
        return self._device.index

    def record_event(self, event: Event | None = None) -> Event:
        """Record an event, by default a new one, after the work given so far, and return it."""
        event = Event() if event is None else _checked("record_event", event, Event)
        event.record(self)
        return event

    def wait_event(self, event: Event) -> None:
        """Make later work on this stream wait for the event. The host goes on."""
        _checked("wait_event", event, Event).wait(self)

    def wait_stream(self, stream: Stream) -> None:
        """Make later work on this stream wait for what the other has been given so far."""
        self.wait_event(_checked("wait_stream", stream, Stream).record_event())

    def synchronize(self) -> None:
        """Wait for this stream's work."""
        _leave_graph()
        if self._native is not None:
            self._native.synchronize()

    def query(self) -> bool:
        """Whether this stream's work is done."""
        _leave_graph()
        return self._native is None or self._native.query()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stream) and (self.device, self.id) == (other.device, other.id)

    def __hash__(self) -> int:
        return hash((self.device, self.id))

    def __repr__(self) -> str:
        return f"Stream(device={self.device}, id={self.id})"


class Event:
    """A point in a stream's work. Until it is recorded, it counts as done.

    Args:
        enable_timing: Allow `elapsed_time`.
        blocking: Has no effect.
    """

    def __init__(self, enable_timing: bool = False, blocking: bool = False) -> None:
        self._is_timed = checks.flag("Event", "enable_timing", enable_timing)
        checks.flag("Event", "blocking", blocking)
        self._device: str | None = None
        self._mark: _C.Event | _HostEvent | None = None

    def record(self, stream: Stream | None = None) -> None:
        """Put the event after the work given so far to a stream, by default the current one."""
        stream = current_stream() if stream is None else _checked("record", stream, Stream)
        _leave_graph()
        mark = self._mark
        if stream._native is None:
            mark = _HostEvent()
        else:
            if not isinstance(mark, _C.Event) or self._device != stream.device:
                mark = _C.Event(stream._device, self._is_timed)
            mark.record(stream._native)
        self._mark, self._device = mark, stream.device

    def wait(self, stream: Stream | None = None) -> None:
        """Make later work on a stream, by default the current one, wait for the event."""
        stream = current_stream() if stream is None else _checked("wait", stream, Stream)
        _leave_graph()
        if stream._native is None:
            self.synchronize()
        elif isinstance(self._mark, _C.Event):
            stream._native.wait_for(self._mark)

    def synchronize(self) -> None:
        """Wait for the work before the event."""
        _leave_graph()
        if isinstance(self._mark, _C.Event):
            self._mark.synchronize()

    def query(self) -> bool:
        """Whether the work before the event is done."""
        _leave_graph()
        return not isinstance(self._mark, _C.Event) or self._mark.query()

    def elapsed_time(self, end_event: Event) -> float:
        """The milliseconds from this event to another of the same device. It waits for both."""
        end = _checked("elapsed_time", end_event, Event)
        if not (self._is_timed and end._is_timed):
            raise RuntimeError("elapsed_time: both events need enable_timing=True")
        if self._mark is None or end._mark is None:
            raise RuntimeError("elapsed_time: both events must have been recorded")
        if self._device != end._device:
            raise ValueError(
                f"elapsed_time: one event is of {self._device}, the other of {end._device}"
            )
        self.synchronize()
        end.synchronize()
        return self._mark.milliseconds_until(end._mark)  # type: ignore[arg-type]


class StreamCtx:
    """`with StreamCtx(stream):` makes it current for the block. None changes nothing."""

    def __init__(self, ctx_stream: Stream | None) -> None:
        self.stream = None if ctx_stream is None else _checked("StreamCtx", ctx_stream, Stream)
        self._outer: list[Stream | None] = []

    def __enter__(self) -> None:
        self._outer.append(self.stream and current_stream(self.stream.device))
        set_cur_stream(self.stream)

    def __exit__(self, *exception: object) -> None:
        set_cur_stream(self._outer.pop())


def default_stream(device_target: str | None = None) -> Stream:
    """The stream that each thread starts with."""
    stream = Stream.__new__(Stream)
    stream._open(devices.find("default_stream", device_target), is_default=True)
    return stream


def current_stream(device_target: str | None = None) -> Stream:
    """The stream to which this thread's ops on the device go."""
    name = devices.find("current_stream", device_target).name
    return _chosen.streams.get(name) or default_stream(name)


def set_cur_stream(stream: Stream | None) -> None:
    """Send this thread's later ops on the stream's device to it. None changes nothing."""
    if stream is None:
        return
    native = _checked("set_cur_stream", stream, Stream)._native
    _leave_graph()
    if native is not None:
        native.make_current()
    _chosen.streams[stream.device] = stream


def synchronize(device_target: str | None = None) -> None:
    """Wait for all streams of a device, and raise any error that their work has met."""
    _C.stop_tracing("it calls hal.synchronize")
    device = devices.find("synchronize", device_target)
    _C.synchronize(device)
    if (graphs := devices.graph_targets.get(device.target)) is not None:
        graphs.back_end.synchronize()
