"""What all plots share. matplotlib loads on first use, and none of its global state changes."""

import io
import textwrap
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

from ...runtime import progress
from ...tracking.runs import Run

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

WIDE, NARROW = 8.0, 3.9  # Inches.
# Blue and orange stay apart for colour-blind readers, and shapes repeat what the colours say.
BLUE, ORANGE, PURPLE, GREY, INK, _FAINT = "#1f5fbf", "#c9560c", "#8250c4", "#7d8590", "#1f2328", "#e6e9ed"
GREEN = "#17692f"
# Labels come from users, so a dollar sign in one starts no formula.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False, "color": INK, "fontsize": 10}


def new_figure(width: float, height: float) -> "Figure":
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    return Figure((width, height), layout=ConstrainedLayoutEngine(w_pad=0.08, h_pad=0.08))


def new_axes(figure: "Figure", rows: int, columns: int, place: int) -> "Axes":
    axes = figure.add_subplot(rows, columns, place, facecolor="white", axisbelow=True)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(GREY)
    axes.grid(axis="y", color=_FAINT)
    axes.tick_params(which="both", length=0, pad=5, labelsize=9, labelcolor=INK)
    return axes


def add_key(figure: "Figure", key: dict[str, Any], columns: int) -> None:
    legend = figure.legend(list(key.values()), list(key), loc="outside lower center", ncols=columns, frameon=False)
    for text in legend.get_texts():
        text.set(**PLAIN | {"fontsize": 9})


def wrapped(label: str, columns: int) -> str:
    """On at most three lines, in characters that the font has. The middle goes first, as the end tells depths apart."""
    from matplotlib.font_manager import FontProperties, findfont, get_font

    font = get_font(findfont(FontProperties()))
    label = "".join(each if font.get_char_index(ord(each)) else "?" for each in " ".join(label.split()))
    if len(label) > 2 * columns:
        label = f"{label[:columns]}…{label[-columns + 1 :]}"
    return textwrap.fill(label, columns)


def to_bytes(figure: "Figure", kind: Literal["png", "svg"]) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=120, facecolor="white", metadata={"Date": None} if kind == "svg" else None)
    return buffer.getvalue()


def log_plot(run: Run, name: str, draw: Callable[[], "Figure"], is_replayed: bool = False) -> None:
    """The results are paid for by now, so no fault in drawing may lose them."""

    def labelled() -> "Figure":
        figure = draw()
        if is_replayed:
            figure.suptitle("Replay of recorded samples", x=0.99, ha="right", **PLAIN)
        return figure

    try:
        run.log_file(f"plots/{name}.png", lambda: to_bytes(labelled(), "png"))
    except Exception as error:
        progress.notify(f"Warning: the plot {name}.png could not be drawn ({error!r}). The results are not affected.")
