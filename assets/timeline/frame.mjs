// The elements around the canvas: toolbar, lane filter, scroller and tooltip.

import { iconButton, make } from "../dom.mjs";
import { helpDialog } from "./keys.mjs";

/** Buttons of which one is on. `update` shows which. */
function segments(label, options, current, choose) {
  const buttons = Object.entries(options).map(([value, text]) =>
    make("button", { value, onclick: () => choose(value) }, text),
  );
  const element = make(
    "div",
    { className: "segments", role: "group", ariaLabel: label, title: label },
    ...buttons,
  );
  const update = () =>
    buttons.forEach((button) => (button.ariaPressed = String(button.value === current())));
  return { element, update };
}

function legend(timeline, entries) {
  const items = entries.map(({ paint, label }) => {
    const swatch = make("span", { className: `swatch ${paint}` });
    swatch.style.backgroundColor = timeline.paint(paint).colour;
    return make("span", {}, swatch, label);
  });
  return make("div", { className: "legend" }, ...items);
}

export function buildFrame(timeline, layout) {
  const button = (name, title, action) => iconButton(name, title, () => timeline.actions[action]());
  const grouping = segments(
    "Group a device's work (E)",
    { stream: "By stream", engine: "By engine" },
    () => timeline.by,
    (by) => timeline.regroup(by),
  );
  const dragging = segments(
    "What a drag does; Shift does the other",
    { pan: "Pan", select: "Select" },
    () => timeline.drag,
    (drag) => timeline.setDrag(drag),
  );
  const units = segments(
    "The ruler's unit",
    { time: "Time", cycles: "Cycles" },
    () => timeline.unit,
    (unit) => timeline.setUnit(unit),
  );
  const path = segments(
    "Highlight the instructions that set the time",
    { "is:critical": "Critical path" },
    () => timeline.search.text,
    (text) => timeline.search.set(timeline.search.text === text ? "" : text),
  );
  const hasStreams = layout.groups.some((group) =>
    group.lanes.some((lane) => lane.role === "stream"),
  );
  const toolbar = make(
    "div",
    { className: "toolbar" },
    hasStreams && grouping.element,
    dragging.element,
    layout.clockMhz && units.element,
    layout.hasCriticalPath && path.element,
    make(
      "div",
      {},
      button("zoom-in", "Zoom in (W)", "zoomIn"),
      button("zoom-out", "Zoom out (S)", "zoomOut"),
      button("arrows", "Fit everything (0)", "fitAll"),
      button("arrow-counterclockwise", "Undo zoom (Z)", "undo"),
    ),
    legend(timeline, layout.legend),
    timeline.search.element,
    button("keyboard", "Keys (?)", "help"),
  );

  const filter = make("input", {
    type: "search",
    id: "lane-filter",
    placeholder: "Filter lanes",
    ariaLabel: "Filter lanes",
    title: "Separate several names with commas",
  });
  filter.oninput = () => {
    timeline.stack.filter = filter.value;
    timeline.rearrange();
  };
  const parts = {
    filter,
    switches: [grouping, dragging, units, path],
    head: make("canvas", { className: "head" }),
    canvas: make("canvas", { className: "lanes" }),
    span: make("span", { id: "visible-span", className: "muted" }),
    spacer: make("div"),
    message: make("div", { className: "timeline-message", role: "status", hidden: true }),
    tooltip: make("div", { className: "hover-card", hidden: true }),
    help: helpDialog(),
  };
  const tools = make(
    "div",
    {},
    filter,
    button("chevron-bar-contract", "Collapse or expand all groups", "toggleGroups"),
  );
  const corner = make("div", { className: "corner" }, tools, parts.span);
  const stage = make(
    "div",
    { className: "stage" },
    timeline.labels.element,
    parts.canvas,
    parts.message,
  );
  parts.scroller = make("div", { className: "scroller" }, stage, parts.spacer);
  const top = make("div", { className: "head-row" }, corner, parts.head);
  timeline.element.replaceChildren(toolbar, top, parts.scroller, parts.tooltip, parts.help);
  return parts;
}
