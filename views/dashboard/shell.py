"""The top bar, and the choice of page by address."""

import re
from collections.abc import Callable
from typing import NamedTuple

import dash_bootstrap_components as dbc
from dash import Dash, Input, Output, dcc, html
from dash.development.base_component import Component

from profiler.errors import StreamscopeError
from profiler.formats.exports import FORMATS
from profiler.tables.profile import Profile, notices
from views.dashboard.open_page import page as open_page
from views.dashboard.parts import data, empty_state, evidence_badge, icon
from views.dashboard.timeline_page import page as timeline_page
from views.dashboard.workspace import workspace


class Page(NamedTuple):
    title: str
    layout: Callable[[str, Profile], Component]


PAGES = {"timeline": Page("Timeline", timeline_page.layout)}


def address_of(key: str, page: str = "timeline") -> str:
    return f"/p/{key}/{page}"


def layout() -> Component:
    return html.Div(
        [dcc.Store("route"), html.Header(id="top-bar"), html.Main(id="page")], id="shell"
    )


def add_callbacks(app: Dash) -> None:
    # Later changes come from router.mjs: dcc.Location would fight the timeline for the address.
    app.clientside_callback(
        "() => ({path: location.pathname})", Output("route", "data"), Input("shell", "id")
    )
    app.callback(Output("top-bar", "children"), Output("page", "children"), Input("route", "data"))(
        _show
    )


def _show(route: dict[str, str]) -> tuple[list[Component], Component]:
    asked = re.fullmatch(r"/p/(\w+)/(\w+)", route["path"])
    if not asked or asked[2] not in PAGES:
        return _top_bar(), open_page.layout()
    key, page = asked.groups()
    try:
        profile = workspace().profile(key)
    except StreamscopeError as error:
        back = html.A("Open a profile", href="/", className="btn btn-primary")
        return _top_bar(), empty_state("Nothing to show", str(error), back)
    return _top_bar(key, profile, page), PAGES[page].layout(key, profile)


def _top_bar(key: str = "", profile: Profile | None = None, page: str = "") -> list[Component]:
    def tab(title: str, href: str, is_current: bool) -> Component:
        return html.A(title, href=href, className=f"tab {'current' if is_current else ''}")

    brand = html.A(
        [html.Img(src="/assets/logo.svg", alt=""), "Streamscope"], href="/", className="brand"
    )
    left = [brand, _profile_menu(key, profile), tab("Open", "/", profile is None)]
    right: list[Component] = []
    if profile is not None:
        left += [
            tab(each.title, address_of(key, name), name == page) for name, each in PAGES.items()
        ]
        about = profile.metadata
        producer = html.Span(about.producer, className="producer", title=about.producer)
        right = [producer, evidence_badge(about.evidence), _notices(profile), _export_menu(key)]
    theme = html.Button(icon("circle-half"), id="theme", className="quiet", title="Light or dark")
    return [html.Nav(left), html.Div([*right, theme], className="tools")]


def _menu(id: str, label: object, items: list[Component], at_end: bool = True) -> Component:
    return dbc.DropdownMenu(
        items, id=id, label=label, align_end=at_end, color="link", toggle_class_name="quiet"
    )


def _profile_menu(current: str, profile: Profile | None) -> Component:
    profiles = dict(workspace().profiles)
    if not profiles:
        return html.Span()
    items: list[Component] = [
        html.Div(
            [
                dbc.DropdownMenuItem(
                    each.metadata.name,
                    href=address_of(key),
                    external_link=True,
                    active=key == current,
                ),
                html.Button(
                    icon("x-lg"), className="quiet", title="Close this profile", **data(close=key)
                ),
            ],
            className="open-profile",
            title="\n".join(each.metadata.sources),
        )
        for key, each in profiles.items()
    ]
    name = profile.metadata.name if profile else f"{len(profiles)} open"
    return _menu("profiles", html.Span(name, id="profile-name"), items, at_end=False)


def _notices(profile: Profile) -> Component:
    found = notices(profile)
    if not found:
        return html.Span()
    icons = {"warning": "exclamation-triangle-fill", "info": "info-circle"}
    worst = "warning" if any(each.level == "warning" for each in found) else "info"
    items: list[Component] = [
        html.Div(
            [icon(icons[each.level]), html.Span(each.message)], className=f"notice {each.level}"
        )
        for each in found
    ]
    count = f" {len(found)} notice{'s' * (len(found) > 1)}"
    return _menu("notices", html.Span([icon(icons[worst]), count], className=worst), items)


def _export_menu(key: str) -> Component:
    scopes = {"selection": "Selection", "window": "Visible window", "everything": "Everything"}
    rows = [
        html.Tr(
            [html.Th(format.label)]
            + [
                html.Td(html.Button(label, **data(export=name, scope=scope, profile=key)))
                for scope, label in scopes.items()
            ]
        )
        for name, format in FORMATS.items()
    ]
    return _menu("export", [icon("download"), " Export"], [html.Table(html.Tbody(rows))])
