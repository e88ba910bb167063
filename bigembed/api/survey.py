"""The size of a graph from one reading of its edges, with nothing written: for --dry-run."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from bigembed.engine.plan import Forecast, Machine
from bigembed.engine.recipe import Shape
from bigembed.errors import InputError
from bigembed.ingest.importer import estimate_disk
from bigembed.ingest.share import LEAST_SHARE
from bigembed.ingest.strings import Strings
from bigembed.kernels.distinct import REGISTERS, note_numbers, note_texts
from bigembed.readers.source import EdgeSource, Part

_EDGES_PER_SECOND = {False: 8e6, True: 3e6}  # of one core, by whether ids are text
_IMPORT_BYTES_PER_EDGE = 24


def survey(source: EdgeSource, machine: Machine) -> tuple[Shape, Forecast]:
    """Repeated lines count as edges, and nodes are estimated to about 1% (HyperLogLog). With the import's cost."""
    threads = max(1, min(machine.threads, machine.memory // LEAST_SHARE))
    registers = np.zeros((2 if source.sides else 1, REGISTERS), np.uint8)

    def scan(part: Part) -> tuple[int, int]:
        lines = text = 0
        for batch in part.read(max(LEAST_SHARE, min(machine.memory // threads // 2, 4 * LEAST_SHARE))):
            lines += len(batch.sources)
            for side, ids in enumerate((batch.sources, batch.targets, batch.lone_sources, batch.lone_targets)):
                if isinstance(ids, np.ndarray):
                    note_numbers(registers[side % len(registers)], np.ascontiguousarray(ids))
                elif ids is not None:
                    strings = Strings.from_arrow(ids)
                    note_texts(registers[side % len(registers)], strings.offsets, strings.text)
                    text += strings.size
        return lines, text

    with ThreadPoolExecutor(threads) as pool:
        lines, text = map(sum, zip(*pool.map(scan, source.parts), strict=True))
    if not lines:
        raise InputError(f"{source.name} has no edges. Each line needs a source and a target.")
    nodes = sum(map(_estimate, registers))
    arcs = lines * (1 if source.directed else 2)
    shape = Shape(nodes, arcs, source.directed, source.weighted, 0, nodes * (8 + text // (2 * lines)))
    importing = Forecast(
        peak_memory=machine.overhead + min(machine.memory, _IMPORT_BYTES_PER_EDGE * lines + 2 * text),
        peak_disk=estimate_disk(lines, source.weighted, source.directed) + 24 * nodes + 2 * text,
        seconds=lines / _EDGES_PER_SECOND[bool(text)] / (machine.threads * machine.workers),
    )
    return shape, importing


def _estimate(registers: np.ndarray) -> int:
    count, empty = len(registers), int((registers == 0).sum())
    estimate = 0.7213 * count**2 / np.exp2(-registers.astype(float)).sum()
    return round(count * math.log(count / empty) if empty and estimate < 3 * count else estimate)
