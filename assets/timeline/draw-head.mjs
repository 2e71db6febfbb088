// Draws the overview strip and the ruler.

import { clamp } from "../dom.mjs";
import { count, tick } from "../format.mjs";
import { box, freshContext, themeColours } from "./brush.mjs";

export const OVERVIEW_HEIGHT = 30;
export const HEAD_HEIGHT = 54;
const TICK_SPACING = 110; // pixels, at least

/** Round times, 1, 2 or 5 of a power of ten apart, and never less than a nanosecond. */
export function ticks(start, end, width) {
  const least = Math.max(((end - start) * TICK_SPACING) / width, 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => size >= least);
  const first = Math.ceil(start / step);
  const length = Math.max(0, Math.floor(end / step) - first + 1);
  return { step, times: Array.from({ length }, (_, at) => (first + at) * step) };
}

export function drawHead(canvas, timeline) {
  const { view, overview, selection } = timeline;
  const theme = themeColours();
  const pen = freshContext(canvas, view.width, HEAD_HEIGHT);
  overview.draw(pen);
  box(pen, theme.line, 0, OVERVIEW_HEIGHT, view.width, 1);
  box(pen, theme.line, 0, HEAD_HEIGHT - 1, view.width, 1);

  const inCycles = timeline.unit === "cycles";
  const scale = inCycles ? timeline.cyclesPerNs : 1;
  const { step, times } = ticks(view.start * scale, view.end * scale, view.width);
  for (const time of times) {
    const x = Math.round(view.x(time / scale));
    box(pen, theme.line, x, OVERVIEW_HEIGHT + 6, 1, HEAD_HEIGHT);
    pen.fillStyle = theme.muted;
    pen.fillText(inCycles ? count(time) : tick(time, step, view.end), x + 4, OVERVIEW_HEIGHT + 12);
  }
  timeline.marks.forEach((mark) => drawSpan(pen, timeline, mark, theme.mark));
  if (selection.range) drawSpan(pen, timeline, selection.range, theme.accent);
}

/** A bar along the ruler, with its length. */
function drawSpan(pen, timeline, { start, end }, colour) {
  const { view } = timeline;
  if (end < view.start || start > view.end) return;
  const [left, right] = [start, end].map((time) => clamp(view.x(time), 0, view.width));
  const label = end > start ? timeline.length(end - start) : tick(start, 1);
  const width = pen.measureText(label).width + 10;
  const x = clamp((left + right - width) / 2, 0, view.width - width);
  box(pen, colour, left, HEAD_HEIGHT - 4, Math.max(right - left, 1), 3);
  box(pen, colour, x, HEAD_HEIGHT - 19, width, 16);
  pen.fillStyle = themeColours().surface;
  pen.fillText(label, x + 5, HEAD_HEIGHT - 10.5);
}
