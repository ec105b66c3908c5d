// Two aligned pictures in one frame, compared in one of several views.

const VIEWS = ["flicker", "swipe", "checkerboard", "overlay", "difference", "side"];
const FLICKER_MS = 500;
const SQUARE = 80; // screen pixels, or as near as a power of two allows

class Viewer {
  view = "flicker";
  showing = { evidence: false, area: false, vessels: false, outlines: true };
  playing = !matchMedia("(prefers-reduced-motion)").matches;
  turn = 0;
  divider = 0.5;

  constructor() {
    this.panes = ["first-pane", "second-pane"].map((id) => new Pane($(id), this));
    this.scratch = document.createElement("canvas");
    const on = (id, action, event = "click") =>
      $(id).addEventListener(event, () => {
        action();
        this.refresh();
      });
    for (const view of VIEWS) on(`view-${view}`, () => Object.assign(this, { view, playing: true }));
    for (const name in this.showing) on(`show-${name}`, () => (this.showing[name] = !this.showing[name]));
    on("flip", () => Object.assign(this, { view: "flicker", playing: false, turn: this.turn + 1 }));
    on("zoom-in", () => this.#eachCamera((pane) => pane.zoom(1.5)));
    on("zoom-out", () => this.#eachCamera((pane) => pane.zoom(1 / 1.5)));
    on("zoom-fit", () => this.#eachCamera((pane) => pane.reset()));
    on("zoom-full", () => this.#eachCamera((pane) => pane.zoom(1 / pane.scale)));
    on("all-layers", () => Object.assign(this, { all: !this.all, view: "flicker", playing: true }));
    on("previous-layer", () => this.#stepLayer(-1));
    on("next-layer", () => this.#stepLayer(1));
    for (const id of ["first-layer", "second-layer"]) on(id, () => this.#choose(), "change");
    addEventListener("keydown", (event) => this.#arrow(event));
    setInterval(() => {
      if (!this.scene || !this.playing || this.mode !== "flicker") return;
      this.turn++;
      this.moved();
    }, FLICKER_MS);
  }

  /** Show a loaded scene, or nothing. With `stay`, the zoom and position are kept. */
  show(scene, stay = false) {
    const [first, second] = this.panes;
    const camera = stay && this.scene ? first.camera : undefined;
    this.scene = scene;
    if (scene) {
      const { pictures, aligned } = scene;
      first.show(pictures[0].size, camera);
      second.show(pictures.at(-1).size, aligned ? first.camera : undefined);
      ["first-layer", "second-layer"].forEach((id, index) => {
        $(id).replaceChildren(...pictures.map(({ name }) => element("option", name)));
        $(id).selectedIndex = Math.min(index, pictures.length - 1);
      });
      this.#choose();
    } else {
      for (const pane of this.panes) [pane.size, pane.caption.textContent] = [null, ""];
      $("readout").textContent = "";
    }
    this.refresh();
    for (const pane of this.panes) pane.paint();
  }

  get mode() {
    return this.scene?.aligned === false ? "side" : this.view;
  }

  #choose() {
    this.pair = ["first-layer", "second-layer"].map((id) => this.scene.pictures[$(id).selectedIndex]);
    this.marks = {};
    this.overlap = null;
    this.all = false;
  }

  #stepLayer(step) {
    const select = $("second-layer");
    select.selectedIndex = (select.selectedIndex + step + select.length) % select.length;
    this.#choose();
  }

  #eachCamera(action) {
    for (const pane of this.scene?.aligned ? [this.panes[0]] : this.panes) if (pane.size && pane.scale) action(pane);
  }

  #arrow(event) {
    const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (!step || !this.scene || isTyping(event) || event.altKey || event.defaultPrevented) return;
    if (this.panes[0].camera.zoom === 1) return; // The arrows then scroll the page.
    event.preventDefault();
    this.#eachCamera((pane) => pane.pan(...step.map((sign) => (60 * sign) / pane.scale)));
  }

  /** Bring the buttons, the legend and the canvases up to date. */
  refresh() {
    const { scene, mode, showing } = this;
    const offered = {
      evidence: scene?.evidence,
      area: scene?.area,
      vessels: true,
      outlines: scene?.pictures.some(({ outlines }) => outlines.length),
    };
    for (const view of VIEWS) {
      setPressed(`view-${view}`, view === mode);
      $(`view-${view}`).disabled = scene?.aligned === false && view !== "side";
    }
    for (const name in showing) {
      setPressed(`show-${name}`, Boolean(showing[name] && offered[name]));
      $(`show-${name}`).disabled = !offered[name];
    }
    setPressed("flip", mode === "flicker" && !this.playing);
    setPressed("all-layers", Boolean(this.all));
    $("flip").disabled = !scene?.aligned;
    $("show-outlines").hidden = !offered.outlines;
    $("layers").hidden = !(scene?.pictures.length > 2);
    this.panes[1].figure.hidden = mode !== "side";

    this.shownMarks = Object.keys(MARKS)
      .filter((name) => showing[name] && offered[name])
      .map((name) => this.#mark(name));
    const legend = [...(scene ? this.#viewLegend() : []), ...this.shownMarks.flatMap((mark) => mark.legend)];
    $("legend").replaceChildren(
      ...legend.map(([background, text]) => {
        const [row, swatch] = [element("div", text), element("i")];
        swatch.style.background = background;
        row.prepend(swatch);
        return row;
      }),
    );
    this.moved();
  }

  #mark(name) {
    return (this.marks[name] ??= MARKS[name](this.pair, this.scene[name]));
  }

  /** Show a mark in a small pane of its own, a click on which lays it over the large one. */
  inset(name, figure) {
    const pane = new Pane(figure, {
      paint: (context) => {
        this.pair[0].paint(context, pane);
        this.#mark(name).paint(context, pane);
      },
      click: () => $(`show-${name}`).click(),
    });
    pane.show(this.pair[0].size);
  }

  #viewLegend() {
    const [first, second] = this.pair;
    if (this.mode === "overlay") return [[ORANGE, first.name], [BLUE, second.name], ["#fff", "both"]];
    return this.mode === "difference" ? [["#fff", "the images differ"]] : [];
  }

  moved() {
    for (const pane of this.panes) pane.draw();
  }

  hover(point, pane) {
    if (!this.scene) return;
    this.pointer = point && pane.holds(point) ? { point, pane } : null;
    pane.canvas.style.cursor = point && this.grab(point, pane) ? "ew-resize" : "";
    this.#readOut();
    if (this.mode === "side") this.moved();
  }

  grab([x], pane) {
    const share = (at) => (at - pane.box[0]) / pane.box[2];
    if (this.mode !== "swipe" || Math.abs(share(x) - this.divider) * pane.canvas.clientWidth > 16) return null;
    return ([to]) => {
      this.divider = clamp(share(to), 0.01, 0.99);
      pane.draw();
    };
  }

  click([x], pane) {
    this.divider = this.mode === "swipe" ? (x - pane.box[0]) / pane.box[2] : this.divider;
    pane.draw();
  }

  #readOut() {
    const { point, pane } = this.pointer ?? { pane: this.panes[0] };
    const parts = [`${Math.round(100 * pane.scale)}%`];
    if (point) parts.unshift(`x ${Math.round(point[0])}, y ${Math.round(point[1])}`);
    if (point && this.showing.area && this.scene.area) {
      const shares = point.map((at, axis) => (at + 0.5) / pane.size[axis]);
      parts.unshift(`area ${signed(areaAt(this.scene.area, ...shares))}`);
    }
    $("readout").textContent = parts.join(" · ");
  }

  paint(context, pane) {
    const [first, second] = this.pair;
    const { mode, scene } = this;
    const vessels = this.showing.vessels || mode === "overlay" || mode === "difference";
    if (vessels && scene.aligned) second.follow(first);
    const draw = (picture, target = context) => picture.paint(target, pane, vessels);
    let caption = "";
    context.save();
    if (mode === "flicker" || mode === "side") {
      const cycle = this.all && mode === "flicker" ? scene.pictures : this.pair;
      const picture = cycle[mode === "side" ? this.panes.indexOf(pane) : this.turn % cycle.length];
      draw(picture);
      caption = picture.name;
    } else if (mode === "swipe" || mode === "checkerboard") {
      draw(first);
      context.clip(mode === "swipe" ? this.#rightOfDivider(pane) : this.#squares(pane));
      draw(second);
      if (mode === "swipe") caption = `${first.name}  |  ${second.name}`;
    } else {
      this.#blend(context, pane, draw);
    }
    context.restore();
    for (const mark of this.shownMarks) mark.paint(context, pane);
    this.#paintGuides(context, pane);
    pane.caption.textContent = caption;
    this.#readOut();
  }

  #rightOfDivider({ box: [left, top, width, height] }) {
    const path = new Path2D();
    path.rect(left + this.divider * width, top, width, height);
    return path;
  }

  #squares({ box: [left, top, width, height], scale, size }) {
    const [path, whole] = [new Path2D(), Math.max(...size)];
    const side = whole / 2 ** Math.round(Math.log2((whole * scale) / SQUARE));
    for (let row = Math.floor(top / side); row * side < top + height; row++) {
      for (let column = Math.floor(left / side); column * side < left + width; column++) {
        if ((row + column) % 2) path.rect(column * side, row * side, side, side);
      }
    }
    return path;
  }

  #blend(context, pane, draw) {
    const { width, height } = pane.canvas;
    const scratch = Object.assign(this.scratch, { width, height }).getContext("2d");
    const [frame, overlay] = [context.getTransform(), this.mode === "overlay"];
    scratch.setTransform(frame);
    [context, scratch].forEach((target, index) => {
      target.fillStyle = "#000";
      target.fillRect(...pane.box);
      draw(this.pair[index], target);
      if (!overlay) return;
      Object.assign(target, { globalCompositeOperation: "multiply", fillStyle: [ORANGE, BLUE][index] });
      target.fillRect(...pane.box);
    });
    context.resetTransform();
    context.globalCompositeOperation = overlay ? "lighter" : "difference";
    context.drawImage(this.scratch, 0, 0);
    if (overlay) return;
    // Outside the overlap there is nothing to compare.
    Object.assign(scratch, { fillStyle: "#000" }).fillRect(...pane.box);
    cover(scratch, (this.overlap ??= inOverlap(this.pair, () => [255, 255, 255, 255])), pane.size);
    context.globalCompositeOperation = "multiply";
    context.drawImage(this.scratch, 0, 0);
  }

  /** The swipe's divider, or the pointer's place in the other pane. */
  #paintGuides(context, pane) {
    const [path, [left, top, width, height], unit] = [new Path2D(), pane.box, 1 / pane.scale];
    if (this.mode === "swipe") {
      const [x, y] = [left + this.divider * width, top + height / 2];
      path.addPath(new Path2D(`M${x} ${top}v${height}`));
      for (const u of [unit, -unit]) path.addPath(new Path2D(`M${x + 7 * u} ${y - 6 * u}l${6 * u} ${6 * u}l${-6 * u} ${6 * u}`));
    } else if (this.mode === "side" && this.scene.aligned && this.pointer) {
      path.addPath(crosshair(this.pointer.point, unit));
    }
    strokeWithHalo(context, pane, path, "#fff");
  }
}

/** Four strokes that leave the point itself uncovered. */
function crosshair([x, y], unit) {
  const arms = [[1, 0], [-1, 0], [0, 1], [0, -1]].map(([u, v]) => [u * unit, v * unit]);
  return new Path2D(arms.map(([u, v]) => `M${x + 4 * u} ${y + 4 * v}l${7 * u} ${7 * v}`).join(""));
}
