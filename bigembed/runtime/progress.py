"""Rate, loss and time left for each stage: one live line on a terminal or in a notebook, else plain lines."""

import sys
import threading
import time

from bigembed.units import format_count, format_duration

_LIVE_SECONDS = 0.2
_PLAIN_SECONDS = 10.0


class Stage:
    def __init__(self, name: str, total: float | None, unit: str, shown: bool) -> None:
        self.name, self.total, self.unit, self.shown = name, total, unit, shown
        self.done = 0.0
        self.loss: float | None = None
        self._resumed = 0.0
        self._live = sys.stderr.isatty() or "ipykernel" in sys.modules
        self._began = self._printed = time.monotonic()
        self._lock = threading.Lock()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def skip(self, amount: float) -> None:
        """Count work that an earlier attempt did. It is no part of the rate."""
        self.done += amount
        self._resumed += amount

    def advance(self, amount: float, loss: float | None = None) -> None:
        with self._lock:
            self.done += amount
            if loss is not None:
                self.loss = loss
            if time.monotonic() - self._printed > (_LIVE_SECONDS if self._live else _PLAIN_SECONDS):
                self._print(finished=False)

    def close(self, finished: bool) -> None:
        if self.done > self._resumed:
            self._print(finished)
            if self._live and self.shown:
                print(file=sys.stderr)

    def _print(self, finished: bool) -> None:
        self._printed = time.monotonic()
        if not self.shown:
            return
        rate = (self.done - self._resumed) / max(self.seconds, 1e-9)
        parts = [f"{format_count(self.done)} {self.unit}", f"{format_count(rate)}/s"]
        if self.loss is not None:
            parts.append(f"loss {self.loss:.3f}")
        if finished:
            parts.append(f"done in {format_duration(self.seconds)}")
        elif self.total and rate:
            parts.insert(0, f"{min(self.done / self.total, 0.99):.0%}")
            parts.append(f"{format_duration(max(0.0, self.total - self.done) / rate)} left")
        line = f"{self.name:<10} {', '.join(parts)}"
        print(
            f"\r{line:<78}" if self._live else line,
            end="" if self._live else "\n",
            file=sys.stderr,
            flush=True,
        )
