"""Compiled code: how kernels are built and cached, and the instructions that they may use."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
