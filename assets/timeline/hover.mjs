// What lies under the pointer, and the tooltip that says so.

import { clamp, make } from "../dom.mjs";
import { count, duration, reading, tick } from "../format.mjs";
import { firstAtLeast } from "./loader.mjs";

const REACH = 4; // pixels; a thin slice is hard to hit exactly

/** The item at a point, or the nearest one within reach. */
export function itemAt({ view, stack, loader, palette }, x, y) {
  const entry = stack.at(y);
  const loaded = entry?.rowHeight && loader.get(entry.key);
  if (!loaded) return null;
  const { data, names } = loaded;
  const row = clamp(stack.rowAt(entry, y), 0, entry.lane.rows - 1);
  const [first, stop] = [data.rows[row], data.rows[row + 1]];
  const next = firstAtLeast(data.end, view.time(x), first, stop);
  const distance = (at) => Math.max(view.x(data.start[at]) - x, x - view.x(data.end[at]), 0);
  const near = [next, next - 1].filter((at) => at >= first && at < stop && distance(at) <= REACH);
  const [at] = near.sort((one, other) => distance(one) - distance(other));
  if (at === undefined) return null;
  const [id, start, end, many] = [data.id[at], data.start[at], data.end[at], data.count[at]];
  return {
    id,
    lane: entry.key,
    row,
    start,
    end,
    many,
    name: names[data.name[at]],
    paint: palette[data.paint[at]],
  };
}

function aboutItem(timeline, { name, start, end, many, paint }) {
  const swatch = make("span", { className: "swatch" });
  swatch.style.background = paint.colour;
  let about = `${timeline.length(end - start)} · starts at ${tick(start, 1)}`;
  if (paint.name === "instant") about = `at ${tick(start, 1)}`;
  if (many > 1)
    about = `and ${count(many - 1)} more within ${duration(end - start)}: zoom in to part them`;
  return [make("strong", {}, swatch, name || "(no name)"), make("span", {}, about)];
}

function aboutCounter({ view, stack, loader }, x, y) {
  const lane = stack.at(y)?.lane;
  const data = lane?.role === "counter" && loader.get(lane.key)?.data;
  const at = data ? firstAtLeast(data.time, view.time(x + 1)) - 1 : -1;
  if (at < 0) return null;
  const isOnBucket = x - view.x(data.time[at]) < 3 && data.low[at] < data.high[at];
  const values = isOnBucket ? [data.low[at], data.high[at]] : [data.last[at]];
  const text = [...new Set(values.map((value) => reading(value, lane.unit)))].join(" to ");
  return [make("strong", {}, lane.name), make("span", {}, text)];
}

/** Updates the hovered item and the tooltip. `point` is null once the pointer has left. */
export function hover(timeline, point) {
  const { tooltip, canvas } = timeline.parts;
  timeline.hovered = point && itemAt(timeline, point.x, point.y);
  const content = timeline.hovered
    ? aboutItem(timeline, timeline.hovered)
    : point && aboutCounter(timeline, point.x, point.y);
  canvas.classList.toggle("on-item", Boolean(timeline.hovered));
  tooltip.hidden = !content;
  if (!content) return;
  tooltip.replaceChildren(...content);
  const { left, top } = canvas.getBoundingClientRect();
  const x = Math.min(left + point.x + 14, innerWidth - tooltip.offsetWidth - 8);
  const y = Math.min(top + point.y + 16, innerHeight - tooltip.offsetHeight - 8);
  tooltip.style.translate = `${x}px ${y}px`;
}
