// The whole profile in a strip above the ruler, with the window on it.

import { box, themeColours } from "./brush.mjs";
import { OVERVIEW_HEIGHT } from "./draw-head.mjs";
import { setActivity } from "./draw-lanes.mjs";
import { Loader } from "./loader.mjs";
import { PixelRows } from "./pixel-rows.mjs";
import { Viewport } from "./viewport.mjs";

// Each line of the strip: the server's key for an activity, and its paint.
const LINES = [
  { okernel: "kernel0" },
  {
    ocommunication: "communication",
    ounknown: "unknown",
    oD2D: "D2D",
    oP2P: "P2P",
    oH2D: "H2D",
    oD2H: "D2H",
  },
  { ohost: "control" },
];
const KEYS = LINES.flatMap(Object.keys);

export class Overview {
  #rows = new PixelRows();

  constructor(timeline, extent) {
    this.timeline = timeline;
    this.loader = new Loader(timeline.profile, () => timeline.changed());
    this.whole = new Viewport(extent, () => {});
    this.whole.restore(this.whole.first, this.whole.last);
  }

  get isLoaded() {
    return this.loader.has(KEYS, this.whole, "");
  }

  draw(pen) {
    const { view } = this.timeline;
    const theme = themeColours();
    this.whole.width = view.width;
    this.loader.load(KEYS, this.whole, "");
    this.#rows.begin(view.width, LINES.length);
    LINES.forEach((line, at) => {
      this.#rows.nextRow(4 + 8 * at, 7);
      for (const [key, paint] of Object.entries(line)) {
        const loaded = this.loader.get(key);
        if (loaded) setActivity(this.#rows, this.whole, loaded, this.timeline.paint(paint));
      }
    });
    this.#rows.drawOn(pen);

    const left = Math.round(this.whole.x(view.start));
    const right = Math.max(Math.round(this.whole.x(view.end)), left + 3);
    box(pen, theme.band, 0, 0, left, OVERVIEW_HEIGHT, 0.65);
    box(pen, theme.band, right, 0, view.width, OVERVIEW_HEIGHT, 0.65);
    pen.strokeStyle = theme.accent;
    pen.strokeRect(left + 0.5, 0.5, right - left - 1, OVERVIEW_HEIGHT - 1);
  }
}
