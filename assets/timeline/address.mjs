// Keeps the window and the selection in the address, so reload, Back and a pasted link work.

const SETTLE_MS = 150;

const pair = (text) => {
  const numbers = (text ?? "").split(",").map(parseFloat);
  return numbers.length === 2 && numbers.every(Number.isFinite) && numbers[0] < numbers[1]
    ? numbers
    : null;
};

export class Address {
  #timer = null;
  #isStep = false;
  #isRestoring = false;

  constructor(timeline) {
    this.timeline = timeline;
    this.path = location.pathname;
  }

  /** False once the address has moved on, to another page or another kernel model. */
  get #isHere() {
    const model = new URLSearchParams(location.search).get("model");
    const [run, own] = this.timeline.profile.split("_");
    return location.pathname === this.path && this.path.includes(run) && (model ?? own) === own;
  }

  static get by() {
    return new URLSearchParams(location.hash.slice(1)).get("by") === "engine" ? "engine" : "stream";
  }

  /** A new selection is a step that Back returns from. Panning and zooming are not. */
  beginStep() {
    this.#isStep ||= !this.#isRestoring;
  }

  writeSoon() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#write(), SETTLE_MS);
  }

  #write() {
    const { view, selection, by, signal, stack, marks, search } = this.timeline;
    if (signal.aborted || !this.#isHere) return;
    const { range, slice, gap } = selection;
    const rounded = (time) => Number(time.toFixed(view.span < 1000 ? 3 : 0));
    const parts = [
      `view=${rounded(view.start)},${rounded(view.end)}`,
      by === "engine" && "by=engine",
      slice !== null && `slice=${slice}`,
      gap !== null && `gap=${gap}`,
      search.text && `search=${encodeURIComponent(search.text)}`,
      range && `range=${range.start},${range.end}`,
      range?.lanes && `lanes=${range.lanes.join(",")}`,
      stack.pinned.size && `pins=${[...stack.pinned].join(",")}`,
      ...marks.map(({ start, end }) => `mark=${start},${end}`),
    ];
    const hash = `#${parts.filter(Boolean).join("&")}`;
    if (hash !== location.hash)
      history[this.#isStep ? "pushState" : "replaceState"](null, "", hash);
    this.#isStep = false;
  }

  async restore() {
    const { view, selection, stack, firstView } = this.timeline;
    if (!this.#isHere) return;
    const saved = new URLSearchParams(location.hash.slice(1));
    if (Address.by !== this.timeline.by) await this.timeline.regroup(Address.by);
    const [shown, range] = [pair(saved.get("view")), pair(saved.get("range"))];
    const id = (name) => (/^\d+$/.test(saved.get(name)) ? Number(saved.get(name)) : null);
    const isKnown = (key) => stack.groupOf(key) || stack.groups.some((group) => group.key === key);
    const lanes = saved.get("lanes")?.split(",").filter(isKnown);

    stack.pinned = new Set(saved.get("pins")?.split(",").filter(isKnown));
    this.timeline.marks = saved
      .getAll("mark")
      .map((text) => text.split(",").map(parseFloat))
      .filter(([start, end]) => start <= end)
      .map(([start, end]) => ({ start, end }));
    this.timeline.rearrange();

    this.#isRestoring = true;
    view.restore(...(shown ?? firstView));
    selection.setRange(
      range && { start: range[0], end: range[1], lanes: lanes?.length ? lanes : null },
    );
    this.timeline.search.set(saved.get("search") ?? "");
    const options = { reveal: !shown, keepRange: true };
    const chosen =
      id("gap") === null
        ? selection.chooseSlice(id("slice"), options)
        : selection.chooseGap({ before: id("gap") }, options);
    this.#isRestoring = this.#isStep = false;
    await chosen;
    if (selection.place) this.timeline.scrollTo(selection.place);
  }
}
