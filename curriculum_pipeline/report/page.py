"""A page in one file, made of plain blocks. It makes no request, and every string on it is shown as text.

The whole of plotly's script is inlined, so a page weighs about 5 MB. Plotly's Python package is never imported.
"""

import base64
import hashlib
import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, cast

import numpy as np
import orjson

HERE = Path(__file__).parent
# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
GREY = "#7b8794"


@dataclass(frozen=True)
class Text:
    text: str
    tone: Literal["plain", "note", "warning"] = "plain"


@dataclass(frozen=True)
class Headline:
    """One large figure. Several go in a `Row`."""

    value: str
    label: str
    note: str = ""


@dataclass(frozen=True)
class Plot:
    """plotly.js's `data` and `layout`. They may hold arrays. Only a `hovertemplate` is taken as plotly's markup."""

    title: str
    data: Sequence[Mapping[str, Any]]
    layout: Mapping[str, Any] = field(default_factory=dict)
    caption: str = ""
    height: int = 300

    @property
    def figure(self) -> str:
        return orjson.dumps(_literal({"data": self.data, "layout": self.layout})).decode()


@dataclass(frozen=True)
class Table:
    """Cells are formatted by the caller. The first `labels` columns hold words, and the others numbers."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    title: str = ""
    caption: str = ""
    labels: int = 1


@dataclass(frozen=True)
class Quote:
    """A document. Its source is never a link: a crawled address is not one to trust."""

    text: str
    source: str = ""
    tags: Sequence[str] = ()


@dataclass(frozen=True)
class Row:
    """Side by side, as far as the window allows each block `width` pixels."""

    blocks: Sequence["Block"]
    width: int = 380


@dataclass(frozen=True)
class Group:
    """One under another, below a small heading. A folded group opens on a click."""

    title: str
    blocks: Sequence["Block"]
    folded: bool = False


Block = Text | Headline | Plot | Table | Quote | Row | Group


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str = ""
    headlines: Sequence[Headline] = ()
    sections: Sequence[Section] = ()
    footer: str = ""

    def render(self) -> bytes:
        """The same bytes for the same page."""
        import jinja2

        plotly = Path(cast(Any, find_spec("plotly")).origin).parent / "package_data" / "plotly.min.js"
        scripts = [path.read_bytes() for path in (plotly, HERE / "page.js")]
        environment = jinja2.Environment(
            loader=jinja2.FileSystemLoader(HERE),
            autoescape=True,
            optimized=False,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
        )
        markup = environment.get_template("page.html").render(
            page=self,
            colours=" ".join(COLOURS),
            digests=[base64.b64encode(hashlib.sha256(script).digest()).decode() for script in scripts],
        )
        tags = (piece for script in scripts for piece in (b"<script>", script, b"</script>\n"))
        return b"".join([markup.encode(errors="replace"), *tags, b"</body>\n</html>\n"])


def _literal(value: Any) -> Any:
    """Plotly draws links and styles from tags in its labels, so they are escaped once more than the page's text."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return float(f"{value:.11g}")  # The last bits may vary by machine.
    if isinstance(value, str):
        return html.escape(value.encode(errors="replace").decode(), quote=False)
    if isinstance(value, Mapping):
        return {key: item if key == "hovertemplate" else _literal(item) for key, item in value.items()}
    if isinstance(value, Sequence):
        return [_literal(item) for item in value]
    return value
