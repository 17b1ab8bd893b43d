// The large image: zoom, pan, window and level, and the scale bar. The tool "draw" hands a drag to `drawing`.
const MAX_ZOOM = 32;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

class Stage {
  constructor(element, readout, drawing) {
    this.drawing = drawing;
    this.element = element;
    this.readout = readout;
    this.sheet = element.querySelector(".sheet");
    this.canvas = element.querySelector(".pixels");
    this.tool = "pan";
    this.aspect = 1;
    this.pointers = new Map();
    this.reset();
    element.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    element.onpointerdown = (event) => this.press(event);
    element.onpointermove = (event) => this.drag(event);
    element.onpointerup = element.onpointercancel = (event) => this.release(event);
    element.oncontextmenu = (event) => event.preventDefault();
    this.observer = new ResizeObserver(() => this.place());
    this.observer.observe(element);
  }

  reset() {
    Object.assign(this, { zoom: 1, x: 0, y: 0, width: 255, level: 127.5, inverted: false });
    this.paint();
  }

  // `aspect` is a pixel's height over its width, and `spacing` its width in millimetres.
  async show({ url, spacing, aspect }) {
    if (url === this.url) return;
    this.url = url;
    const image = Object.assign(new Image(), { src: url ?? "" });
    // Not `decode`, which waits until the page has been painted.
    if (url) await new Promise((resolve) => (image.onload = image.onerror = resolve));
    if (url !== this.url) return;
    Object.assign(this, { spacing, aspect });
    this.draw(image.naturalWidth ? image : null);
  }

  forget() {
    this.url = undefined;
    this.draw(null);
  }

  draw(image) {
    this.sheet.hidden = !image;
    this.source = null;
    if (image) {
      Object.assign(this.canvas, { width: image.width, height: image.height });
      this.context.drawImage(image, 0, 0);
      this.source = this.context.getImageData(0, 0, image.width, image.height);
    }
    const untouched = this.width === 255 && this.level === 127.5 && !this.inverted;
    if (untouched) this.place();
    else this.paint();
  }

  get context() {
    return this.canvas.getContext("2d", { willReadFrequently: true });
  }

  // Screen pixels for each column of the image.
  get scale() {
    const { clientWidth, clientHeight } = this.element;
    return this.zoom * Math.min(clientWidth / this.canvas.width, clientHeight / (this.canvas.height * this.aspect));
  }

  paint() {
    if (this.source) {
      const tones = Uint8ClampedArray.from({ length: 256 }, (_, value) => {
        const shade = ((value - this.level) / this.width + 0.5) * 255;
        return this.inverted ? 255 - shade : shade;
      });
      const shown = new ImageData(this.source.width, this.source.height);
      const [from, to] = [this.source.data, shown.data];
      for (let at = 0; at < from.length; at++) to[at] = (at & 3) === 3 ? 255 : tones[from[at]];
      this.context.putImageData(shown, 0, 0);
    }
    this.place();
  }

  place() {
    const { scale, element } = this;
    const [width, height] = [this.canvas.width * scale, this.canvas.height * this.aspect * scale];
    this.x = clamp(this.x, -width / 2, width / 2);
    this.y = clamp(this.y, -height / 2, height / 2);
    Object.assign(this.sheet.style, {
      width: `${width}px`,
      height: `${height}px`,
      left: `${(element.clientWidth - width) / 2 + this.x}px`,
      top: `${(element.clientHeight - height) / 2 + this.y}px`,
    });
    this.canvas.style.imageRendering = scale >= 6 ? "pixelated" : "auto";
    this.readout.textContent = this.source
      ? `Zoom ${Math.round(scale * 100)}% · W ${Math.round(this.width)} · L ${Math.round(this.level)}`
      : "";
    this.drawScaleBar();
  }

  drawScaleBar() {
    const bar = this.element.querySelector(".scale-bar");
    bar.hidden = !(this.source && this.spacing && this.scale);
    if (bar.hidden) return;
    const longest = (140 * this.spacing) / this.scale;
    const decade = 10 ** Math.floor(Math.log10(longest));
    const length = decade * [5, 2, 1].find((step) => step * decade <= longest);
    bar.style.width = `${(length / this.spacing) * this.scale}px`;
    bar.textContent = `${Number(length.toPrecision(1))} mm`;
  }

  // The point at (x, y) from the centre of the stage stays where it is.
  zoomBy(factor, x = 0, y = 0) {
    const zoom = clamp(this.zoom * factor, 1, MAX_ZOOM);
    this.x = zoom === 1 ? 0 : x + ((this.x - x) * zoom) / this.zoom;
    this.y = zoom === 1 ? 0 : y + ((this.y - y) * zoom) / this.zoom;
    this.zoom = zoom;
    this.place();
  }

  wheel(event) {
    // With nothing to zoom out of, the wheel scrolls the page as usual.
    if (this.zoom === 1 && event.deltaY >= 0) return;
    event.preventDefault();
    const box = this.element.getBoundingClientRect();
    const factor = Math.exp(-clamp(event.deltaY * (event.deltaMode ? 30 : 1), -120, 120) / 500);
    this.zoomBy(factor, event.clientX - box.left - box.width / 2, event.clientY - box.top - box.height / 2);
  }

  press(event) {
    if (event.target.closest("input, label")) return;
    this.element.setPointerCapture(event.pointerId);
    this.pointers.set(event.pointerId, event);
    // A second finger means a pinch, so the first one's box is dropped.
    if (this.pointers.size > 1) this.drawing.release({ keep: false });
    else if (this.canDraw && event.button === 0 && !event.shiftKey) this.drawing.press(event);
  }

  get canDraw() {
    return Boolean(this.tool === "draw" && this.source && this.drawing.place);
  }

  release(event) {
    this.pointers.delete(event.pointerId);
    this.drawing.release({ keep: event.type === "pointerup" });
  }

  drag(event) {
    const last = this.pointers.get(event.pointerId);
    if (!last) return void (this.element.style.cursor = this.canDraw ? this.drawing.cursor(event) : "");
    this.pointers.set(event.pointerId, event);
    const other = [...this.pointers.values()].find((pointer) => pointer !== event);
    const [right, down] = [event.clientX - last.clientX, event.clientY - last.clientY];
    if (other) {
      const gap = (finger) => Math.hypot(finger.clientX - other.clientX, finger.clientY - other.clientY) || 1;
      this.zoomBy(gap(event) / gap(last));
      if (this.zoom > 1) this.panBy(right / 2, down / 2);
    } else if (this.drawing.gesture) {
      this.drawing.drag(event);
    } else if (this.tool === "window" || event.buttons === 2) {
      this.adjust(right, down / 2);
    } else {
      this.panBy(right, down);
    }
  }

  // An arrow key does what a short drag would.
  nudge(right, down) {
    if (this.tool === "window") this.adjust(10 * right, 5 * down);
    else this.panBy(-40 * right, -40 * down);
  }

  panBy(right, down) {
    this.x += right;
    this.y += down;
    this.place();
  }

  adjust(wider, higher) {
    this.width = clamp(this.width + wider, 2, 510);
    this.level = clamp(this.level + higher, 0, 255);
    this.paint();
  }
}
