"""Pictures and pages. Whatever the user wrote stays text in them."""

import json
import warnings
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox

# Strong colours first. The greys are kept for the nodes outside the legend.
_TAB20 = [to_hex(matplotlib.colormaps["tab20"](place)) for place in (*range(0, 20, 2), *range(1, 20, 2))]
PALETTE = [colour for colour in _TAB20 if colour[1:3] != colour[3:5] or colour[1:3] != colour[5:]]
_REST_COLOUR, _REST = "#c7c7c7", "other or none"
MOST_NAMED = 150
_LONGEST_NAME = 32
_SIDES = ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1))
_STYLE = {"text.parse_math": False, "text.usetex": False, "svg.fonttype": "none", "font.size": 9}


@dataclass(frozen=True)
class Map:
    title: str
    ids: list[str]
    points: np.ndarray
    labels: list[list[str]]  # of each node
    colours: np.ndarray  # of each node: a place in `legend`, or the one after its last
    legend: list[str]

    @property
    def key(self) -> list[tuple[str, str]]:
        """The name and the colour of each place in `colours`."""
        rest = [(_REST, _REST_COLOUR)] if self.colours.max() == len(self.legend) else []
        return [*zip(self.legend, PALETTE, strict=False), *rest]


def write_page(path: Path, drawn: Map) -> None:
    data = {
        "title": drawn.title,
        "ids": drawn.ids,
        "points": drawn.points.round(3).tolist(),
        "labels": drawn.labels,
        "colours": drawn.colours.tolist(),
        "key": drawn.key,
    }
    page = resources.files(__package__).joinpath("map.html").read_text(encoding="utf-8")
    # With no `<` in it, no id can end the script element that holds the data.
    path.write_text(page.replace("MAP_DATA", json.dumps(data).replace("<", "\\u003c")), encoding="utf-8")


def draw_map(path: Path, drawn: Map) -> None:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")  # such a letter shows as a box, which says as much
        figure, axes = _figure(drawn.title, (9, 6))
        key, order = drawn.key, np.argsort(drawn.colours < len(drawn.legend), kind="stable")
        size = float(np.clip(20_000 / len(order), 2, 50))
        x, y = drawn.points[order].T
        axes.scatter(x, y, s=size, c=[key[place][1] for place in drawn.colours[order]], linewidths=0)
        axes.set_axis_off()
        axes.set_aspect("equal", "datalim")
        marks = [Line2D([], [], color=colour, marker="o", linestyle="") for _, colour in key]
        figure.legend(marks, [_caption(name) for name, _ in key], loc="outside right upper", frameon=False)
        if len(order) <= MOST_NAMED:
            _name_nodes(figure, axes, drawn)
        _save(figure, path)


def draw_loss(path: Path, method: str, losses: np.ndarray) -> None:
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure, axes = _figure(f"Training loss: {method}", (7, 4))
        done, loss = 100 * losses[:, 0], losses[:, 1]
        axes.plot(done, loss, ".", color=PALETTE[0], alpha=0.4)
        window = np.ones(1 + len(loss) // 16 * 2)  # each point is of a sample of the pairs, and so is noisy
        axes.plot(done, np.convolve(loss, window, "same") / np.convolve(np.ones(len(loss)), window, "same"))
        axes.set(xlabel="share of the training done (%)", ylabel="loss", xlim=(0, 101))
        axes.grid(alpha=0.3)
        _save(figure, path)


def _figure(title: str, inches: tuple[float, float]) -> tuple[Figure, Axes]:
    figure = Figure(inches, dpi=130, layout="constrained")
    FigureCanvasAgg(figure)
    return figure, figure.add_subplot(title=title)


def _save(figure: Figure, path: Path) -> None:
    figure.savefig(path, format=path.suffix[1:].lower())


def _caption(text: str) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…"


def _name_nodes(figure: Figure, axes: Axes, drawn: Map) -> None:
    """Each id goes on the first side of its dot where it covers nothing, or is left out."""
    axes.margins(0.08)
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    taken = [Bbox([dot - 6, dot + 6]) for dot in axes.transData.transform(drawn.points)]
    for name, point in zip(drawn.ids, drawn.points, strict=True):
        for x, y in _SIDES:
            anchor: dict[str, Any] = {"ha": ("center", "left", "right")[x], "va": ("center", "bottom", "top")[y]}
            text = axes.annotate(_caption(name), point, (5 * x, 5 * y), textcoords="offset points", size=7, **anchor)
            if not (box := text.get_window_extent()).count_overlaps(taken):
                taken.append(box)
                break
            text.remove()
