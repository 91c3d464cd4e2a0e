"""From facts to one HTML document. As a program, it reads the facts from standard input."""

import os
import sys
from typing import Any

import jinja2
import msgspec
from markupsafe import Markup

from streamclust.observe import phrases
from streamclust.observe.page import (
    glance,
    maps,
    placing,
    policy,
    tables,
    training_charts,
)
from streamclust.observe.page.chart import page_style
from streamclust.observe.page.facts import Facts
from streamclust.observe.page.incidents import ENDINGS
from streamclust.observe.page.legend import Legend
from streamclust.observe.page.novelty_chart import novelty_history
from streamclust.observe.page.scales import range_of
from streamclust.observe.page.share_chart import share_history
from streamclust.observe.page.time_axis import TimeAxis

# A history is drawn at two widths, since one that was only shrunk could not be read.
WIDTHS = 1060, 440


def render(facts: Facts) -> str:
    time = TimeAxis(facts.slices, by_clock=facts.worker is not None)
    with page_style():
        return (
            _environment()
            .get_template("page.html")
            .render(
                facts=facts,
                time=time,
                legends=[Legend(view, f"v{number}") for number, view in enumerate(facts.views)],
                strangest=tables.strangest(facts.strangers),
                incidents=tables.foremost(facts.incidents),
                roles=tables.by_role(facts.roles),
                class_colours=tables.class_colours(facts.training),
            )
        )


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("streamclust.observe.page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_spelt_out,
        optimized=False,  # each template is compiled for one use
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "text": phrases.text,
        "number": phrases.number,
        "usual": phrases.usual,
        "counted": phrases.count,
        "percent": glance.percent,
        "duration": glance.duration,
        "reasons": glance.reasons,
        "thousands": "{:,}".format,
        "date": phrases.moment,
    }
    environment.globals |= {
        "style_sheet": Markup(policy.style_sheet()),
        "policy": policy.content_security_policy(),
        "WIDTHS": WIDTHS,
        "ENDINGS": ENDINGS,
        "glance": glance,
        "maps": maps,
        "share_history": share_history,
        "novelty_history": novelty_history,
        "training_charts": training_charts,
        "telling_fields": placing.telling_fields,
        "range_of": range_of,
        "sparkline": tables.sparkline,
        "matrix": tables.matrix,
    }
    return environment


def _spelt_out(value: Any) -> Any:
    """Control characters could hide or reorder the text round them."""
    is_plain = isinstance(value, str) and not isinstance(value, Markup)
    return phrases.printable(value) if is_plain else value


if __name__ == "__main__":
    os.nice(10)  # the worker comes first
    given = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=Facts)
    sys.stdout.buffer.write(render(given).encode())
