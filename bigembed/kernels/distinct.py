"""The registers of a HyperLogLog count of distinct ids."""

from typing import Any

import numpy as np

from bigembed.kernels.compile import inlined, tight
from bigembed.kernels.random import STRIDE, scramble

_BITS = 16
REGISTERS = 2**_BITS


@inlined
def _note(registers: np.ndarray, value: Any) -> None:
    bits = scramble(value + STRIDE)
    register, rest = bits & np.uint64(REGISTERS - 1), bits >> np.uint64(_BITS)
    run = registers[register]
    while run < 64 - _BITS and not rest & ((np.uint64(1) << np.uint64(run)) - np.uint64(1)):
        run += np.uint8(1)
        registers[register] = run


@tight
def note_numbers(registers: np.ndarray, numbers: np.ndarray) -> None:
    for i in range(len(numbers)):
        _note(registers, np.uint64(numbers[i]))


@tight
def note_texts(registers: np.ndarray, offsets: np.ndarray, text: np.ndarray) -> None:
    for i in range(len(offsets) - 1):
        value = np.uint64(0)
        for at in range(offsets[i], offsets[i + 1]):
            value = (value ^ np.uint64(text[at])) * STRIDE
        _note(registers, value)
