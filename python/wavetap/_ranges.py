"""Ranges, as context managers and decorators.

A pushed range belongs to its thread's stack, so none may be open while its code is suspended and
other code runs on the thread. Code that can be suspended gets a started range, which has an id.
"""

import functools
import sys
from collections.abc import AsyncGenerator, Callable, Generator
from types import FrameType
from typing import Any, TypeVar, cast, overload

from wavetap import _core
from wavetap._core import has_profiler, pop_range, push_range, start_range, stop_range

Function = TypeVar("Function", bound=Callable[..., Any])

# A profiler is loaded as the program starts, or never.
HAS_PROFILER = has_profiler()
# CO_GENERATOR, CO_COROUTINE and CO_ASYNC_GENERATOR, without the time that `inspect` takes to load.
CAN_SUSPEND = 0x20 | 0x80 | 0x200
# The ids of the ranges that are open in each such frame.
STARTED: dict[FrameType, list[int]] = {}


def is_compiling() -> bool:
    """Whether torch.compile is tracing this. A call of the extension would break its graph."""
    compiler: Any = sys.modules.get("torch.compiler")
    return hasattr(compiler, "is_dynamo_compiling") and compiler.is_dynamo_compiling()


def mark(name: str) -> None:
    """A named moment."""
    if not is_compiling():
        _core.mark(name)


class Range:
    """What `wavetap.range(name)` gives. One may be entered by many threads and tasks at once."""

    __slots__ = ("_name",)

    def __init__(self, name: str) -> None:
        self._name = name

    def __enter__(self) -> None:
        if HAS_PROFILER and not is_compiling():
            frame = sys._getframe(1)
            if frame.f_code.co_flags & CAN_SUSPEND:
                STARTED.setdefault(frame, []).append(start_range(self._name))
            else:
                push_range(self._name)

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if HAS_PROFILER and not is_compiling():
            if STARTED and (ids := STARTED.get(frame := sys._getframe(1))):
                stop_range(ids.pop())
                if not ids:
                    del STARTED[frame]
            else:
                pop_range()

    def __call__(self, function: Function) -> Function:
        if not HAS_PROFILER:
            return function
        if isinstance(function, classmethod | staticmethod):
            return cast(Function, type(function)(self(function.__func__)))
        import inspect

        if inspect.isclass(function):
            return function
        wrap = self._around_function
        if inspect.iscoroutinefunction(function):
            wrap = self._around_coroutine
        elif inspect.isgeneratorfunction(function):
            wrap = self._around_generator
        elif inspect.isasyncgenfunction(function):
            wrap = self._around_async_generator
        return cast(Function, functools.wraps(function)(wrap(function)))

    def _around_function(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if is_compiling():
                return function(*args, **kwargs)
            push_range(self._name)
            try:
                return function(*args, **kwargs)
            finally:
                pop_range()

        return wrapper

    def _around_coroutine(self, function: Callable[..., Any]) -> Callable[..., Any]:
        async def wrapper(*args: Any, **kwargs: Any) -> Any:
            with self:
                return await function(*args, **kwargs)

        return wrapper

    def _around_generator(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Each step is a range, so the time that the consumer takes is in none."""
        step = self._around_function(lambda resume, value: resume(value))

        def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            generator = function(*args, **kwargs)
            resume, value = generator.send, None
            while True:
                try:
                    item = step(resume, value)
                except StopIteration as end:
                    return end.value
                try:
                    resume, value = generator.send, (yield item)
                except BaseException as error:  # noqa: BLE001 (it is the generator's to handle)
                    resume, value = generator.throw, error

        return wrapper

    def _around_async_generator(self, function: Callable[..., Any]) -> Callable[..., Any]:
        step = self._around_coroutine(lambda resume, value: resume(value))

        async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
            generator = function(*args, **kwargs)
            resume, value = generator.asend, None
            while True:
                try:
                    item = await step(resume, value)
                except StopAsyncIteration:
                    return
                try:
                    resume, value = generator.asend, (yield item)
                except BaseException as error:  # noqa: BLE001 (it is the generator's to handle)
                    resume, value = generator.athrow, error

        return wrapper


@overload
def range(name: str, /) -> Range: ...
@overload
def range(function: Function, /) -> Function: ...
def range(subject: str | Function, /) -> Range | Function:
    """A named stretch of the program, to which the GPU work that it launches is put down.

    with wavetap.range("forward"): ...

    @wavetap.range("load")
    def load(): ...

    @wavetap.range  # It takes the function's name.
    def step(): ...
    """
    if isinstance(subject, str):
        return Range(subject)
    if callable(subject) or isinstance(subject, classmethod):
        return Range(getattr(subject, "__qualname__", type(subject).__name__))(subject)
    raise TypeError(f"a range's name is a str, not {type(subject).__name__}")
