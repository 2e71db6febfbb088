"""Small pieces that the pages share."""

from collections.abc import Mapping
from typing import Any

from dash import html
from dash.development.base_component import Component

_EVIDENCE = {
    "measured": "Recorded on real hardware",
    "simulated": "From a simulation, not from real hardware",
    "predicted": "From a model, not from real hardware",
    "compiled": "The compiler's own plan; nothing was run",
}


def data(**values: object) -> dict[str, Any]:
    """`data-*` attributes, which the page's scripts act on."""
    return {f"data-{name}": str(value) for name, value in values.items()}


def icon(name: str) -> Component:
    hidden: dict[str, Any] = {"aria-hidden": "true"}
    return html.I(className=f"bi bi-{name}", **hidden)


def evidence_badge(evidence: str) -> Component:
    return html.Span(evidence, className=f"evidence {evidence}", title=_EVIDENCE[evidence])


def facts(pairs: Mapping[str, str]) -> Component:
    cells = [cell for label, value in pairs.items() for cell in (html.Dt(label), html.Dd(value))]
    return html.Dl(cells, className="facts")


def empty_state(title: str, advice: str, *more: Component) -> Component:
    return html.Div([html.H2(title), html.P(advice), *more], className="empty-state")
