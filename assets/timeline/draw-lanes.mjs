// Draws the lanes: slices, counters and activity strips.

import { reading } from "../format.mjs";
import { box, fitted, themeColours } from "./brush.mjs";
import { ticks } from "./draw-head.mjs";
import { firstAtLeast } from "./loader.mjs";
import { PixelRows } from "./pixel-rows.mjs";

const THIN = 3; // pixels
const FAINTEST = 150; // of 255: a sparse stretch is paler, but never hard to see
const UNMATCHED = 40;
const pixelRows = new PixelRows();

/** Draws the entries between two heights on screen. */
export function drawLanes(pen, timeline, entries, top, bottom) {
  const { view, stack, loader } = timeline;
  const theme = themeColours();
  box(pen, theme.surface, 0, top, view.width, bottom - top);
  for (const time of ticks(view.start, view.end, view.width).times) {
    box(pen, theme.grid, Math.round(view.x(time)), top, 1, bottom - top);
  }
  const rowsOf = (entry) => visibleRows(stack, entry, top, bottom);
  pixelRows.begin(
    view.width,
    entries.reduce((sum, entry) => sum + (rowsOf(entry).length || 1), 0),
  );
  for (const entry of entries) {
    const y = stack.y(entry);
    const loaded = loader.get(entry.key);
    if (!entry.lane) box(pen, theme.band, 0, y, view.width, entry.height);
    box(pen, entry.lane ? theme.grid : theme.line, 0, y + entry.height - 1, view.width, 1);
    if (!loaded || entry.isOpen) continue;
    if (!entry.lane) {
      pixelRows.nextRow(y + 6, entry.height - 13);
      setActivity(pixelRows, view, loaded, timeline.paint(entry.group.paint));
    } else if (entry.lane.role === "counter") {
      drawCounter(pen, view, entry, y, loaded.data);
    } else {
      rowsOf(entry).forEach((row) => drawRow(pen, timeline, entry, row, loaded));
    }
  }
  pixelRows.drawOn(pen);
}

function visibleRows(stack, entry, top, bottom) {
  if (!entry.rowHeight) return [];
  const first = Math.max(0, stack.rowAt(entry, top));
  const last = Math.min(entry.lane.rows - 1, stack.rowAt(entry, bottom));
  const stride = Math.ceil(1 / entry.rowHeight); // a folded lane may have more rows than pixels
  const length = Math.max(0, Math.floor((last - first) / stride) + 1);
  return Array.from({ length }, (_, at) => first + at * stride);
}

export function setActivity(rows, view, { start, step, data: { activity } }, paint) {
  const first = Math.max(0, Math.floor((view.start - start) / step));
  const last = Math.min(activity.length - 1, Math.floor((view.end - start) / step));
  for (let at = first; at <= last; at++) {
    if (!activity[at]) continue;
    const alpha = 90 + Math.round((activity[at] * 165) / 255);
    rows.set(view.x(start + at * step), view.x(start + (at + 1) * step), paint.pixel, alpha);
  }
}

function drawRow(pen, { view, stack, palette, selection }, entry, row, { data, names }) {
  const y = stack.rowY(entry, row);
  const height = entry.rowHeight > 4 ? entry.rowHeight - 1 : Math.max(entry.rowHeight, 1);
  const scale = view.width / view.span;
  const stop = data.rows[row + 1];
  pixelRows.nextRow(y, height);
  for (let at = firstAtLeast(data.end, view.start, data.rows[row], stop); at < stop; at++) {
    const left = (data.start[at] - view.start) * scale;
    if (left > view.width) break;
    const right = (data.end[at] - view.start) * scale;
    const paint = palette[data.paint[at]];
    if (paint.name === "instant") {
      drawInstant(pen, left, y, height, paint, data.matched[at]);
    } else if (right - left < THIN || data.count[at] > 1) {
      const full =
        paint.name === "wait" ? 110 : FAINTEST + (((255 - FAINTEST) * data.filled[at]) >> 8);
      pixelRows.set(left, right, paint.pixel, data.matched[at] ? full : UNMATCHED);
    } else {
      pen.globalAlpha = data.matched[at] || selection.isLinked(data.id[at]) ? 1 : UNMATCHED / 255;
      const [from, to] = [Math.max(left, -2), Math.min(right, view.width + 2)];
      drawSlice(
        pen,
        Math.round(from),
        y,
        Math.round(to) - Math.round(from),
        height,
        paint,
        names[data.name[at]],
      );
      pen.globalAlpha = 1;
    }
  }
}

function drawSlice(pen, x, y, width, height, paint, name) {
  const isWait = paint.name === "wait";
  pen.fillStyle = paint.fill;
  pen.fillRect(x, y, width > 5 ? width - 1 : width, height); // the gap parts it from the next
  if (isWait) {
    pen.strokeStyle = paint.colour;
    pen.strokeRect(x + 0.5, y + 0.5, width - 1.5, height - 1);
  }
  if (width < 28 || height < 12) return;
  pen.fillStyle = isWait || pen.globalAlpha < 1 ? themeColours().text : paint.ink;
  pen.fillText(fitted(pen, name, width - 8), x + (x < 0 ? 6 : 4), y + height / 2 + 0.5, width - 8);
}

function drawInstant(pen, x, y, height, paint, isMatched) {
  pen.globalAlpha = isMatched ? 1 : UNMATCHED / 255;
  pen.fillStyle = paint.colour;
  pen.beginPath();
  pen.moveTo(x, y + height * 0.2);
  pen.lineTo(x + 4, y + height * 0.8);
  pen.lineTo(x - 4, y + height * 0.8);
  pen.fill();
  pen.globalAlpha = 1;
}

/** Steps from sample to sample, with a spike to each bucket's highest and lowest value. */
function drawCounter(pen, view, { lane, height }, y, { time, low, high, last }) {
  const theme = themeColours();
  const yOf = (value) =>
    y + height - 3 - ((value - lane.low) / (lane.high - lane.low || 1)) * (height - 7);
  const xOf = (at) => Math.min(Math.max(view.x(time[at] ?? Infinity), -1), view.width + 1);
  const first = Math.max(0, firstAtLeast(time, view.start) - 1);
  const stop = firstAtLeast(time, view.end);
  const line = new Path2D();
  for (let at = first; at < stop; at++) {
    if (low[at] < high[at]) {
      line.lineTo(xOf(at), yOf(low[at]));
      line.lineTo(xOf(at), yOf(high[at]));
    }
    line.lineTo(xOf(at), yOf(last[at]));
    line.lineTo(xOf(at + 1), yOf(last[at]));
  }
  const area = new Path2D(line);
  area.lineTo(xOf(stop), yOf(0));
  area.lineTo(xOf(first), yOf(0));
  pen.fillStyle = pen.strokeStyle = theme.accent;
  pen.globalAlpha = 0.16;
  pen.fill(area);
  pen.globalAlpha = 1;
  pen.stroke(line);
  const label = `max ${reading(lane.high, lane.unit)}`;
  box(pen, theme.surface, 2, y + 2, pen.measureText(label).width + 6, 14, 0.85);
  pen.fillStyle = theme.muted;
  pen.fillText(label, 5, y + 10);
}
