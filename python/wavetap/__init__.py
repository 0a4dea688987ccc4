"""A GPU profiler for AMD and NVIDIA."""

from wavetap._core import VERSION, Error

__all__ = ["Error"]
__version__ = VERSION
