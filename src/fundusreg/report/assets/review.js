// The review page: opens the current pair, and saves what is decided about it.

const LOADED_PAIRS = 4;

class Review {
  loaded = new Map(); // key -> promise of a pair with its pictures decoded
  work = new Map(); // key -> the note and landmarks entered for a pair

  constructor(rows) {
    this.viewer = new Viewer();
    this.rescue = new Rescue(this.viewer, (view, problem) => this.#presentFit(view, problem));
    this.queue = new Queue(rows, (row) => this.#open(row));
    $("accept").onclick = () => this.#decide(this.view === this.pair.corrected ? "corrected" : "accepted", this.view);
    $("reject").onclick = () => this.#decide("rejected");
    $("take-back").onclick = () => this.#decide("undecided");
    $("save").onclick = () => this.#decide("corrected", this.rescue.current);
    $("rescue").onclick = () => this.#startRescue();
    $("leave").onclick = () => this.#showPair();
    $("show-automatic").onclick = () => this.#showPair(this.view === this.pair.corrected, true);
    $("note").oninput = () => (this.#work.note = $("note").value);
    $("export").onclick = () =>
      api("export", "", {}).then(
        ({ message }) => say(message, { lasting: true }),
        (error) => say(error.message, { failed: true }),
      );
    addEventListener("keydown", (event) => this.#key(event), { capture: true });
    addEventListener("beforeunload", (event) => {
      if ([...this.work.values()].some(({ unsaved, note }) => unsaved || note)) event.preventDefault();
    });
    this.queue.filter();
  }

  get #work() {
    const { key } = this.queue.current;
    if (!this.work.has(key)) this.work.set(key, {});
    return this.work.get(key);
  }

  #key(event) {
    if (isTyping(event) || event.ctrlKey || event.metaKey || !$("queue").offsetParent) return;
    const field = { "/": "search", n: "note" }[event.key.toLowerCase()];
    const step = !event.shiftKey && { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (field) $(field).focus();
    if (step) this.queue.step(step);
    if (field || step) event.preventDefault();
  }

  #load(key) {
    const promise = this.loaded.get(key) ?? this.#fetch(key);
    this.loaded.delete(key);
    this.loaded.set(key, promise);
    if (this.loaded.size > LOADED_PAIRS) this.loaded.delete(this.loaded.keys().next().value);
    return promise;
  }

  async #fetch(key) {
    const pair = await api("pair", key).catch((error) => ({ problem: error.message }));
    if (pair.problem) this.loaded.delete(key);
    for (const view of pair.problem ? [] : [pair.automatic, pair.corrected]) {
      if (view) view.scene = await loadScene(view.scene, pair.automatic.scene.pictures);
    }
    return pair;
  }

  async #open(row) {
    this.pair = this.view = null;
    this.#showPair();
    if (!row?.key) return;
    $("screen").className = "waiting";
    // Rows that a held key passes over are not loaded.
    await this.loading;
    if (row !== this.queue.current) return;
    const pair = await (this.loading = this.#load(row.key));
    if (row !== this.queue.current) return;
    Object.assign(row, pair.row);
    this.pair = pair;
    this.queue.draw();
    this.#showPair();
    for (const next of [this.queue.upcoming, this.queue.neighbour(1)]) {
      if (next?.key && row === this.queue.current) await this.#load(next.key);
    }
  }

  #showPair(automatic = false, stay = false) {
    const { pair } = this;
    const row = this.queue.current;
    const view = (this.view = pair?.problem ? null : (!automatic && pair?.corrected) || pair?.automatic);
    this.rescue.stop();
    this.viewer.show(view?.scene, stay);
    $("title").textContent = row?.id ?? "";
    const heading = view ?? row ?? { reason: "No pair matches the filters." };
    this.#head(pair?.problem ? { ...heading, reason: `This pair cannot be shown. ${pair.problem}` } : heading);
    $("accept").disabled = !view?.scene.aligned;
    $("rescue").disabled = !view;
    $("reject").disabled = !pair?.fingerprint;
    $("take-back").disabled = !(pair?.fingerprint && row.decision);
    $("show-automatic").hidden = !pair?.corrected;
    setPressed("show-automatic", automatic);
    $("note").disabled = !row?.key;
    $("note").value = row?.key ? (this.#work.note ?? row.decision?.note ?? "") : "";
    Object.assign($("decision"), { textContent: describe(row), className: row?.stale ? "wide stale" : "wide" });
  }

  #head({ verdict = "", reason, facts = {} }) {
    Object.assign($("verdict"), { textContent: verdict, hidden: !verdict }).dataset.verdict = verdict;
    $("reason").textContent = reason;
    $("facts").replaceChildren(
      ...Object.entries(facts).map(([name, value]) => {
        const fact = element("div");
        fact.append(element("dt", name), element("dd", value));
        return fact;
      }),
    );
  }

  async #startRescue() {
    const { pair } = this;
    const { pictures } = await loadScene(pair.images, this.view.scene.pictures);
    if (pair !== this.pair) return;
    this.#work.points ??= pair.landmarks.map((row) => [row.slice(0, 2), row.slice(2)]);
    this.rescue.start(this.queue.current.key, pictures, this.#work);
  }

  #presentFit(view, problem) {
    this.viewer.show(view?.scene, Boolean(this.fitted));
    this.fitted = view;
    this.#head(view ?? { reason: problem || "Click the same spots in both images. The fit appears from the second one on." });
    if (view && problem) say(problem, { failed: true });
  }

  /** The page moves on only once the server has said that the decision is on the disk. */
  async #decide(choice, view) {
    if (this.saving) return;
    this.saving = true;
    const row = this.queue.current;
    const body = { choice, fingerprint: this.pair.fingerprint, note: $("note").value, view: view?.name };
    let next = null;
    try {
      if (choice === "corrected") say("Saving…");
      const answer = await api("decide", row.key, body);
      Object.assign(row, answer.row);
      if (choice === "corrected") this.work.delete(row.key);
      else delete this.work.get(row.key)?.note;
      next = choice !== "undecided" && this.queue.upcoming;
      const end = choice === "undecided" || next ? "" : " That was the last one in this list.";
      say(answer.warning || `Saved: ${row.id} ${choice}.${end}`, { failed: Boolean(answer.warning) });
    } catch (error) {
      say(`Not saved. ${error.message}`, { failed: true });
    }
    this.saving = false;
    this.loaded.delete(row.key);
    this.queue.draw();
    if (row === this.queue.current) next ? this.queue.select(next) : this.#open(row);
  }
}

function describe(row) {
  if (!row?.decision) return "";
  const { choice, time } = row.decision;
  const when = new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  if (row.stale) return `Stale: ${choice} on ${when}, but the result has changed since. Decide again.`;
  return `${choice[0].toUpperCase()}${choice.slice(1)} on ${when}.`;
}

let review;
$("reason").textContent = "Reading the results…";
api("pairs").then(
  (rows) => (review = new Review(rows)),
  (error) => say(error.message, { failed: true }),
);
