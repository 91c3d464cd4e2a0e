"""A matplotlib figure that becomes inline SVG, with no styles of its own and text left as text."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from xml.etree import ElementTree

import matplotlib.style
from markupsafe import Markup
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from streamclust.observe import phrases

# The style sheet picks these out, to swap them in the dark.
INK, MUTED, GRID = "#1c2430", "#667085", "#e4e7ec"
ALARM, ACCENT = "#d92d20", "#3b76c4"
ON_STRONG, ON_TINT = "#fefefe", "#1c2431"  # text on a colour, which stays as it is
LETTER = 6.6  # about the width of one, in pixels

_POINTS_PER_INCH = 72
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "streamclust",
    "text.parse_math": False,
    "font.size": 12,
    "text.color": INK,
    "figure.facecolor": "none",
    "axes.facecolor": "none",
    "axes.edgecolor": GRID,
    "axes.labelcolor": MUTED,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titley": 1.0,  # or each drawing would search for the place of an empty title
    "grid.color": GRID,
    "xtick.color": GRID,
    "ytick.color": GRID,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "xtick.labelsize": 11,
    "ytick.labelsize": 11,
}
_SPARE_DECIMALS = re.compile(r"(?<=\.\d)\d+")
_REFERENCE = re.compile(r"(?<=^url\(#)|(?<=^#)(?=m[0-9a-f]{10}$)")


@contextmanager
def page_style() -> Iterator[None]:
    """Whatever the user's matplotlibrc says, which might hand their text to TeX."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser picks the font. matplotlib's own only serves to measure.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def tick_text(value: float) -> str:
    """Short enough for an axis."""
    for least, unit, suffix in (1e9, 1e9, "G"), (1e6, 1e6, "M"), (1e4, 1e3, "k"):
        if least <= abs(value) < 1e12:
            return f"{value / unit:.6g}{suffix}"
    return phrases.number(value, digits=6)


class Chart:
    """Sizes are in CSS pixels. `name` is unique within the page."""

    def __init__(self, name: str, width: float, height: float) -> None:
        self.width, self.height = width, height
        self._name = name
        self._figure = Figure((width / _POINTS_PER_INCH, height / _POINTS_PER_INCH))
        self._notes: dict[str, tuple[str, str | None]] = {}

    def axes(self, left: float, top: float, right: float, height: float) -> Axes:
        """With these margins, and this height."""
        width, bottom = self.width - left - right, self.height - top - height
        box = left / self.width, bottom / self.height, width / self.width, height / self.height
        return self._figure.add_axes(box)

    def annotate(self, artist: Artist, tooltip: str, anchor: str | None = None) -> None:
        """`anchor` is the id of the element that a click leads to."""
        artist.set_gid(gid := f"note{len(self._notes)}")
        self._notes[gid] = tooltip, anchor

    def markup(self, description: str) -> Markup:
        self._figure.savefig(drawn := io.BytesIO(), format="svg")
        root = ElementTree.fromstring(drawn.getvalue())
        for element in list(root.iter()):
            self._adapt(element)
        root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img", "aria-label": description}
        # ElementTree has escaped every text and attribute.
        return Markup(ElementTree.tostring(root, encoding="unicode"))

    def _adapt(self, element: ElementTree.Element) -> None:
        element.tag = element.tag.rpartition("}")[2]
        element[:] = [c for c in element if c.tag.rpartition("}")[2] not in ("style", "metadata")]
        element.tail = None
        if element.tag != "text":
            element.text = None
        given = {name.rpartition("}")[2]: value for name, value in element.attrib.items()}
        # The page's policy forbids style attributes, but SVG has an attribute for each property.
        styles = (style.partition(":") for style in given.pop("style", "").split(";"))
        given |= {name.strip(): value.strip() for name, _, value in styles if value}
        given.pop("font-family", None)
        for name in given.keys() & {"d", "x", "y", "transform"}:
            given[name] = " ".join(_SPARE_DECIMALS.sub("", given[name]).split())
        for name in given.keys() & {"href", "clip-path"}:
            given[name] = _REFERENCE.sub(f"{self._name}-", given[name])
        identity = given.pop("id", "")
        if identity and element.tag != "g":
            given["id"] = f"{self._name}-{identity}"
        element.attrib = given
        if note := self._notes.get(identity):
            tooltip, anchor = note
            ElementTree.SubElement(element, "title").text = tooltip
            if anchor:
                element.tag = "a"
                element.set("href", f"#{anchor}")
