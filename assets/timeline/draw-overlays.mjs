// Draws what lies over the lanes: marks, the selected range, outlines and arrows.

import { clamp } from "../dom.mjs";
import { box, themeColours } from "./brush.mjs";

const FAR = 20_000; // pixels; canvases lose precision on coordinates far outside

export function drawOverlays(pen, timeline) {
  const { view, stack, selection, height } = timeline;
  const theme = themeColours();
  const x = (time) => Math.round(clamp(view.x(time), -FAR, FAR));

  for (const { start, end } of timeline.marks) {
    box(pen, theme.mark, x(start), 0, x(end) - x(start), height, 0.07);
    [start, end].forEach((time) => box(pen, theme.mark, x(time), 0, 1, height));
  }
  if (selection.range) drawRange(pen, timeline, selection.range, x);
  if (stack.still) box(pen, theme.muted, 0, stack.still - 1, view.width, 1);

  const outline = (place, colour, thickness) => {
    const found = place && stack.box(place);
    if (!found || (found.y < stack.still && !found.entry.isPinned)) return;
    Object.assign(pen, { strokeStyle: colour, lineWidth: thickness });
    pen.strokeRect(
      x(place.start),
      found.y,
      Math.max(x(place.end) - x(place.start), 1),
      found.height,
    );
    pen.lineWidth = 1;
  };
  outline(timeline.hovered, theme.text, 1);
  for (const [source, target] of selection.arrows) {
    const [from, to] = [stack.box(source), stack.box(target)];
    if (!from || !to) continue;
    // An arrow leaves its source when the target starts, or else from the nearer end.
    const leaves = clamp(target.start, source.start, source.end);
    drawArrow(pen, x(leaves), from.y + from.height / 2, x(target.start), to.y + to.height / 2);
    [source, target].forEach((place) => outline(place, theme.text, 1));
  }
  outline(selection.place, theme.text, 2);
}

function drawRange(pen, { stack, height }, { start, end, lanes }, x) {
  const { accent } = themeColours();
  const width = x(end) - x(start);
  if (!lanes) box(pen, accent, x(start), 0, width, height, 0.16);
  for (const entry of lanes ? stack.visible(height) : []) {
    const top = Math.max(stack.y(entry), entry.isPinned ? 0 : stack.still);
    const isChosen = lanes.includes(entry.key) || lanes.includes(entry.group.key);
    if (isChosen) box(pen, accent, x(start), top, width, stack.y(entry) + entry.height - top, 0.2);
  }
  [start, end].forEach((time) => box(pen, accent, x(time), 0, 1, height));
}

function drawArrow(pen, fromX, fromY, toX, toY) {
  const bend = clamp(Math.abs(toX - fromX) / 2, 24, 120);
  pen.strokeStyle = pen.fillStyle = themeColours().text;
  pen.globalAlpha = 0.8;
  pen.beginPath();
  pen.moveTo(fromX, fromY);
  pen.bezierCurveTo(fromX + (toX > fromX ? bend : 0), fromY, toX - bend - 6, toY, toX - 6, toY);
  pen.stroke();
  pen.fill(new Path2D(`M${toX} ${toY} l-7 -3.5 v7 z M${fromX - 2} ${fromY - 2} h4 v4 h-4 z`));
  pen.globalAlpha = 1;
}
