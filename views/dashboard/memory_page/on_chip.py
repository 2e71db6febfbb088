"""On-chip plans: whether each memory fits, its buffers, and what would make it fit."""

import pyarrow.compute as pc
from dash import html
from dash.development.base_component import Component

from profiler.analysis import buffers, plans
from profiler.devices.chips import CHIPS
from profiler.tables.profile import Profile
from profiler.wording import size
from views.dashboard.controls import model_select, select
from views.dashboard.memory_page.plan_chart import plan_chart
from views.dashboard.parts import card, detail_region, evidence_badge, facts, icon, verdict
from views.dashboard.reports import analysed, report
from views.dashboard.view import View, of_profile
from views.dashboard.workspace import workspace

MOST_TILES = 10


def settled(view: View) -> View:
    """With a model and a plan chosen."""
    if view.query.model is None and not len(view.run.plans):
        view = view.changed(model=next(n for n, m in enumerate(view.run.models) if len(m.plans)))
    if view.query.plan is None and len(view.profile.plans):
        view = view.changed(plan=plans.fullest(view.profile, view.query.chip))
    return view


def shown(view: View) -> tuple[list[Component], list[Component | None]]:
    """The controls and the cards."""
    profile, plan = view.profile, view.query.plan
    controls = model_select(view, plan=None)
    if plan is None:
        return controls, [verdict("This kernel keeps nothing on the chip.")]
    every = plans.every_plan(profile, view.query.chip)
    if len(every) > MOST_TILES:
        titles = {at: f"{each['memory']} of {each['kernel']}" for at, each in enumerate(every)}
        controls.append(select("Memory", view, "plan", titles))
    if profile.plans["capacity_bytes"].null_count:
        controls.append(select("Chip", view, "chip", {chip: chip for chip in CHIPS}))
    others = _others(view)
    if others:
        controls.append(select("Beside", view, "other", {"": "Nothing"} | others))
    if len(profile.slices):
        controls.append(html.A("Pipes", href=view.timeline))
    note = "What a line holds at the peak, and at most."
    return controls, [
        _verdict(view),
        _tiles(view) if 1 < len(every) <= MOST_TILES else None,
        *(_beside(view) if view.query.other in others else [detail_region(detail(view))]),
        report(view, "By source line", "buffer-lines", note=note, wide=True, plan=plan),
        report(view, "Buffers", "buffers", wide=True, plan=plan),
    ]


def _verdict(view: View) -> Component:
    profile, plan, chip = view.profile, view.query.plan or 0, view.query.chip
    about = plans.figures(profile, plan, chip)
    parts = plans.at_the_peak(profile, plan)
    held = ", ".join(f"{name.lower()} {size(count)}" for name, count in parts.items() if count)
    line = "" if about["fits"] else buffers.fullest_line(profile, plan)
    return verdict(
        evidence_badge(profile.metadata.evidence),
        about["verdict"],
        html.Small(f"{about['kernel']}. At the peak, step {about['peak_step']}: {held}. {line}"),
        *(
            html.Small([icon("wrench"), f"Estimate: {remedy}"])
            for remedy in plans.remedies(profile, plan, chip)
        ),
        is_bad=not about["fits"],
    )


def _tiles(view: View) -> Component:
    every, tiles = plans.every_plan(view.profile, view.query.chip), []
    is_one_kernel = len({each["kernel"] for each in every}) == 1
    for at, each in enumerate(every):
        needed, capacity = each["required_bytes"], each["capacity_bytes"]
        outcome = "fits" if each["fits"] else "overflows"
        inside = [
            html.Strong(f"{each['memory']} {outcome}"),
            html.Span(f"{size(needed)} of {size(capacity)}" if capacity else size(needed)),
            html.Meter(value=str(needed / (capacity or needed or 1))),
            None if is_one_kernel else html.Span(html.Bdi(each["kernel"]), className="muted"),
        ]
        kind = f"tile {outcome} {'current' * (at == view.query.plan)}"
        href = view.href(plan=at, pick=None, at=None)
        tiles.append(html.A(inside, href=href, className=kind, title=each["verdict"]))
    return html.Div(tiles, className="tiles wide")


def detail(view: View) -> list[Component | None]:
    """The part of the page that follows the chosen buffer and step."""
    profile, plan = view.profile, view.query.plan or 0
    about = plans.figures(profile, plan, view.query.chip)
    step = about["peak_step"] if view.query.at is None else view.query.at
    live = size(plans.slots(profile, plan).at(step).covered)
    note = "Click a buffer, or a step on the lower chart."
    title = f"Live at step {step}{', the peak' * (step == about['peak_step'])}: {live}"
    hide = ("addresses", "first", "last", "code", "type", "slots", "shape")
    side = [
        _buffer(view),
        report(view, title, "buffers", hide=hide, rows=17, plan=plan, at=step),
    ]
    figure = card(f"{about['memory']}: address against lifetime", plan_chart(view, step), note=note)
    return [html.Div([figure, html.Div(side)], className="with-side wide")]


def _buffer(view: View) -> Component | None:
    table = analysed(view.profile_key, "buffers", plan=view.query.plan)
    if view.query.pick is None or not len(
        own := table.filter(pc.field("buffer") == view.query.pick)
    ):
        return None
    row = own.to_pylist()[0] | view.profile.buffers.slice(view.query.pick, 1).to_pylist()[0]
    told = {
        "Shape": f"{row['shape']} {row['type']}",
        "Size": f"{size(row['bytes'])} ({row['bytes']:,} B)",
        "Role": row["role"],
        "Slots": f"{row['slots']}, at {', '.join(f'{each:,}' for each in row['offsets'])}",
        "Live": f"steps {row['first']} to {row['last']}",
        "Source": f"{row['file']}:{row['line']}" if row["file"] else "unknown",
    }
    code = html.Pre(row["code"]) if row["code"] else None
    users = report(view, "Written and read by", "buffer-users", rows=5, buffer=row["buffer"])
    marked = html.A("Show on the pipes", href=f"{view.timeline}#search=buffer:{row['buffer']}")
    tools = [marked] if users else []
    return html.Div([card(row["name"], facts(told), code, tools=tools, name="buffer"), users])


def _others(view: View) -> dict[str, str]:
    """The open profiles and models that have a plan for the same memory."""
    found = {}
    for key, run in workspace().with_one_more(view.query.other).items():
        inside = {f"{key}_{at}": model for at, model in enumerate(run.models)}
        for own, profile in ({key: run} | inside).items():
            if own != view.profile_key and _counterpart(view, profile) is not None:
                found[own] = profile.metadata.name
    return found


def _counterpart(view: View, other: Profile) -> int | None:
    scope = view.profile.plans["scope"][plans.checked(view.profile, view.query.plan or 0)].as_py()
    scopes = other.plans["scope"].to_pylist()
    return scopes.index(scope) if scope in scopes else None


def _beside(view: View) -> list[Component | None]:
    second = of_profile(view.query.other, "memory")
    second = second.changed(plan=_counterpart(view, second.profile), chip=view.query.chip)
    sides = {"First": view.changed(other=""), "Second": second}
    abouts = [plans.figures(v.profile, v.query.plan or 0, v.query.chip) for v in sides.values()]
    top = max(each["required_bytes"] for each in abouts)
    cards = [
        card(
            f"{label}: {each.profile.metadata.name}",
            plan_chart(each, about["peak_step"], label, top),
            note=about["verdict"],
        )
        for (label, each), about in zip(sides.items(), abouts, strict=True)
    ]
    change = abouts[1]["required_bytes"] - abouts[0]["required_bytes"]
    told = f"The second needs {size(abs(change))} {'more' if change > 0 else 'less'}."
    note = f"{told if change else 'Both need the same.'} Matched by line, shape and type."
    changes = report(
        view,
        "Differences",
        "plan-changes",
        note=note,
        wide=True,
        other=view.query.other,
        plan=view.query.plan,
        other_plan=second.query.plan,
    )
    return [*cards, changes or card("Differences", html.P(f"{note} None differs."), wide=True)]
