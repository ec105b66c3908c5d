// Landmarks clicked side by side, and the fit that follows them.

const REACH = 11; // screen pixels within which a landmark can be picked up

class Rescue {
  /** `present(view)` shows a fit, or with no view says that there is none. */
  constructor(viewer, present) {
    Object.assign(this, { viewer, present });
    this.panes = ["fixed-pane", "moving-pane"].map((id) => new Pane($(id), this));
    $("undo").onclick = () => this.#undo();
    $("remove").onclick = () => this.#edit(() => this.points.splice(this.selected, 1));
    $("refine").onclick = () => this.#fit(true);
    $("inspect").onclick = () => setPressed("inspect", $("screen").classList.toggle("inspecting"));
    $("show-vessels").addEventListener("click", () => this.moved());
  }

  /** `work.points` holds [fixed, moving] points, either of which may be missing. It is edited in place. */
  start(key, pictures, work) {
    Object.assign(this, { key, pictures, work, points: work.points, history: [], view: null, selected: -1 });
    $("screen").className = "rescuing";
    setPressed("inspect", false);
    this.panes.forEach((pane, side) => pane.show(pictures[side].size));
    this.present();
    this.#fit();
  }

  stop() {
    Object.assign(this, { pictures: null, wanted: null });
    $("screen").className = "";
  }

  get landmarks() {
    return this.points.filter(([fixed, moving]) => fixed && moving).map((pair) => pair.flat());
  }

  /** The fit on view, if it follows the landmarks as they are now. */
  get current() {
    return this.wanted ? null : this.view;
  }

  #remember() {
    this.history.push(structuredClone(this.points));
  }

  #edit(change) {
    const before = JSON.stringify(this.landmarks);
    this.#remember();
    change();
    this.selected = this.points.length - 1;
    this.work.unsaved = true;
    JSON.stringify(this.landmarks) === before ? this.#update() : this.#fit();
  }

  #undo() {
    this.points.splice(0, Infinity, ...this.history.pop());
    this.selected = this.points.length - 1;
    this.#fit();
  }

  click(point, pane) {
    if (!pane.holds(point)) return;
    const side = this.panes.indexOf(pane);
    this.#edit(() => {
      // A second click on the same side moves the point that still lacks its partner.
      if (!this.points.at(-1)?.includes(null)) this.points.push([null, null]);
      this.points.at(-1)[side] = point;
    });
  }

  #near([x, y], pane) {
    const side = this.panes.indexOf(pane);
    return this.points.findLastIndex(({ [side]: at }) => at && Math.hypot(at[0] - x, at[1] - y) * pane.scale < REACH);
  }

  hover(point, pane) {
    pane.canvas.style.cursor = point && this.#near(point, pane) >= 0 ? "move" : "";
  }

  grab(start, pane) {
    const [index, side] = [this.#near(start, pane), this.panes.indexOf(pane)];
    if (index < 0) return null;
    this.selected = index;
    this.#update();
    const from = this.points[index][side];
    return (point) => {
      if (this.points[index][side] === from) this.#remember();
      this.points[index][side] = from.map((at, axis) => clamp(at + point[axis] - start[axis], 0, pane.size[axis] - 1));
      this.work.unsaved = true;
      this.#fit();
    };
  }

  /** One request at a time: changes made meanwhile are sent together after it. */
  async #fit(refine = false) {
    this.wanted = { key: this.key, landmarks: this.landmarks, refine };
    this.#update();
    if (this.asking) return;
    this.asking = true;
    while (this.wanted) {
      const asked = this.wanted;
      let [view, problem] = [null, ""];
      try {
        if (asked.landmarks.length >= 2) view = await api("fit", asked.key, asked);
        if (view) view.scene = await loadScene(view.scene, this.pictures ?? []);
      } catch (error) {
        [view, problem] = [asked.refine ? this.view : null, error.message];
      }
      if (!this.pictures || asked.key !== this.key) continue;
      if (this.wanted === asked) this.wanted = null;
      this.view = view;
      this.present(view, problem);
      this.#update();
    }
    this.asking = false;
  }

  #update() {
    const count = this.landmarks.length;
    const lacking = this.points.at(-1)?.indexOf(null) ?? -1;
    $("undo").disabled = !this.history.length;
    $("remove").disabled = !this.points[this.selected];
    $("refine").disabled = count < 2 || Boolean(this.wanted?.refine);
    $("save").disabled = !this.current;
    $("hint").textContent = this.#hint(count, lacking);
    this.panes.forEach((pane, side) => {
      pane.figure.classList.toggle("wanted", side === lacking);
      pane.caption.textContent = this.pictures[side].name + (side === lacking ? ": click the same spot here" : "");
    });
    this.moved();
  }

  #hint(count, lacking) {
    if (this.wanted?.refine) return "Refining…";
    if (lacking >= 0) return "Now click the same spot in the other image.";
    if (count < 2) return "Click a vessel crossing in both images, twice or more and far apart. Scroll to zoom.";
    const residuals = this.current?.residuals ?? [];
    const worst = Math.max(...residuals);
    const off = worst >= 0.05 ? ` Number ${residuals.indexOf(worst) + 1} fits worst, ${worst.toFixed(1)} px off.` : "";
    return `${count} landmarks. Drag one to move it.${off}`;
  }

  moved() {
    for (const pane of this.panes) pane.draw();
  }

  paint(context, pane) {
    if (!this.pictures) return;
    const [side, unit] = [this.panes.indexOf(pane), 1 / pane.scale];
    this.pictures[side].paint(context, pane, this.viewer.showing.vessels);
    this.points.forEach(({ [side]: point }, index) => {
      if (!point) return;
      const colour = index === this.selected ? YELLOW : SKY;
      strokeWithHalo(context, pane, crosshair(point, unit), colour);
      context.save();
      context.transform(unit, 0, 0, unit, ...point);
      Object.assign(context, { font: "600 13px system-ui", fillStyle: colour, strokeStyle: "#000", lineWidth: 3 });
      context.strokeText(index + 1, 8, -8);
      context.fillText(index + 1, 8, -8);
      context.restore();
    });
  }
}
