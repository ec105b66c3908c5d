// A canvas that zooms and pans. It is painted in image pixels, (0, 0) being the first one's centre.

const MOST_MAGNIFICATION = 24;
const CLICK_SLACK = 4; // screen pixels that a click may move

function wholeView([width, height]) {
  return { x: (width - 1) / 2, y: (height - 1) / 2, zoom: 1 };
}

class Pane {
  /**
   * `owner.paint(context, pane)` paints. Optional: `moved()`, `hover(point, pane)`,
   * `click(point, pane)`, and `grab(point, pane)`, which returns a function to take over a drag.
   */
  constructor(figure, owner) {
    this.figure = figure;
    this.canvas = figure.querySelector("canvas");
    this.caption = figure.querySelector("figcaption");
    this.owner = owner;
    new ResizeObserver(() => this.paint()).observe(this.canvas);
    this.canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    this.canvas.onpointerdown = (event) => this.#press(event);
    this.canvas.onpointermove = (event) => this.#move(event);
    this.canvas.onpointerup = (event) => this.#release(event);
    this.canvas.onpointercancel = () => (this.drag = null);
    this.canvas.onpointerleave = () => owner.hover?.(null, this);
  }

  /** Panes that are given the same `camera` zoom and pan together. */
  show(size, camera = wholeView(size)) {
    Object.assign(this, { size, camera });
    this.draw();
  }

  /** Screen pixels for each image pixel. */
  get scale() {
    const { clientWidth, clientHeight } = this.canvas;
    return this.camera.zoom * Math.min(clientWidth / this.size[0], clientHeight / this.size[1]);
  }

  /** [left, top, width, height] of what the canvas covers, in image pixels. */
  get box() {
    const [width, height] = [this.canvas.clientWidth / this.scale, this.canvas.clientHeight / this.scale];
    return [this.camera.x - width / 2, this.camera.y - height / 2, width, height];
  }

  holds([x, y]) {
    return x >= -0.5 && y >= -0.5 && x <= this.size[0] - 0.5 && y <= this.size[1] - 0.5;
  }

  draw() {
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      this.paint();
    });
  }

  paint() {
    const { canvas } = this;
    if (!canvas.clientWidth || !canvas.clientHeight) return;
    canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
    canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
    if (!this.size) return;
    const context = canvas.getContext("2d", { alpha: false });
    const [left, top] = this.box;
    const scale = this.scale * devicePixelRatio;
    context.setTransform(scale, 0, 0, scale, -left * scale, -top * scale);
    context.imageSmoothingQuality = "medium";
    this.owner.paint(context, this);
  }

  zoom(factor, [x, y] = [this.camera.x, this.camera.y]) {
    const { camera } = this;
    const fit = this.scale / camera.zoom;
    const zoom = clamp(camera.zoom * factor, Math.min(1, 1 / fit), Math.max(1, MOST_MAGNIFICATION / fit));
    const share = 1 - camera.zoom / zoom;
    camera.zoom = zoom;
    this.pan((x - camera.x) * share, (y - camera.y) * share);
  }

  pan(x, y) {
    this.camera.x = clamp(this.camera.x + x, 0, this.size[0]);
    this.camera.y = clamp(this.camera.y + y, 0, this.size[1]);
    this.draw();
    this.owner.moved?.();
  }

  reset() {
    Object.assign(this.camera, wholeView(this.size));
    this.pan(0, 0);
  }

  #point(event) {
    const corner = this.canvas.getBoundingClientRect();
    const [left, top] = this.box;
    return [left + (event.clientX - corner.x) / this.scale, top + (event.clientY - corner.y) / this.scale];
  }

  #wheel(event) {
    if (!this.size) return;
    event.preventDefault();
    const lines = event.deltaMode ? 30 : event.ctrlKey ? 5 : 1; // A pinch arrives with Ctrl.
    this.zoom(Math.exp(-0.002 * lines * event.deltaY), this.#point(event));
  }

  #press(event) {
    if (!this.size || event.button) return;
    this.canvas.setPointerCapture(event.pointerId);
    const start = this.#point(event);
    this.drag = { start, handler: this.owner.grab?.(start, this), moved: false };
  }

  #move(event) {
    if (!this.size) return;
    const point = this.#point(event);
    const { drag } = this;
    if (drag) {
      const shift = [drag.start[0] - point[0], drag.start[1] - point[1]];
      drag.moved ||= Math.hypot(...shift) * this.scale > (drag.handler ? 0 : CLICK_SLACK);
      if (drag.moved) drag.handler ? drag.handler(point) : this.pan(...shift);
    }
    this.owner.hover?.(this.#point(event), this);
  }

  #release() {
    const { drag } = this;
    this.drag = null;
    if (drag && !drag.moved && !drag.handler) this.owner.click?.(drag.start, this);
  }
}
