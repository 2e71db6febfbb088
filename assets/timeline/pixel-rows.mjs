// Thousands of slices thinner than a few pixels cost too much as rectangles. They are set as
// pixels in an image with one line for each row, and each line is stretched to its row's height.

export class PixelRows {
  #canvas = new OffscreenCanvas(1, 1);
  #image = null;
  #pixels = null;
  #rows = [];

  begin(width, mostRows) {
    this.cssWidth = width;
    this.width = Math.max(1, Math.round(width * devicePixelRatio));
    if (this.#image?.width !== this.width || this.#image.height < mostRows) {
      this.#image = new ImageData(this.width, mostRows + 1);
      this.#pixels = new Uint32Array(this.#image.data.buffer);
      Object.assign(this.#canvas, { width: this.width, height: mostRows + 1 });
    }
    this.#pixels.fill(0, 0, this.#rows.length * this.width);
    this.#rows = [];
  }

  nextRow(y, height) {
    this.#rows.push({ y, height, isUsed: false });
  }

  /** At least one pixel, so nothing vanishes. Where items share one, the stronger shows. */
  set(left, right, colour, alpha) {
    const from = Math.max(0, Math.floor(left * devicePixelRatio));
    const least = from + Math.round(devicePixelRatio);
    const to = Math.min(this.width, Math.max(least, Math.round(right * devicePixelRatio)));
    const line = (this.#rows.length - 1) * this.width;
    const value = (colour | (alpha << 24)) >>> 0;
    for (let at = line + from; at < line + to; at++) {
      if (alpha >= this.#pixels[at] >>> 24) this.#pixels[at] = value;
    }
    this.#rows.at(-1).isUsed = true;
  }

  drawOn(pen) {
    this.#canvas
      .getContext("2d")
      .putImageData(this.#image, 0, 0, 0, 0, this.width, this.#rows.length);
    this.#rows.forEach(({ y, height, isUsed }, line) => {
      if (isUsed) pen.drawImage(this.#canvas, 0, line, this.width, 1, 0, y, this.cssWidth, height);
    });
  }
}
