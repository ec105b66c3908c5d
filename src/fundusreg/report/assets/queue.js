// The list of pairs. Only the rows in view exist on the page, so its length costs nothing.

const ROW_HEIGHT = 44;

function stateOf(row) {
  return row.stale ? "stale" : (row.decision?.choice ?? "");
}

function isToDo(row) {
  return row.key !== null && (!row.decision || row.stale);
}

class Queue {
  /** `open(row)` is called with each row that becomes the current one, or with undefined. */
  constructor(rows, open) {
    Object.assign(this, { rows, open });
    $("list").onscroll = () => this.draw();
    new ResizeObserver(() => this.draw()).observe($("list"));
    for (const id of ["search", "verdict-filter", "decision-filter"]) $(id).oninput = () => this.filter();
    $("previous").onclick = () => this.step(-1);
    $("next").onclick = () => this.step(1);
  }

  /** A decision takes no row off the list until the filter next changes, so one can go back. */
  filter() {
    const [text, verdict, state] = ["search", "verdict-filter", "decision-filter"].map((id) =>
      $(id).value.trim().toLowerCase(),
    );
    this.shown = this.rows.filter(
      (row) =>
        (!verdict || row.verdict === verdict) &&
        (!state || (state === "to do" ? isToDo(row) : stateOf(row) === state)) &&
        (!text || `${row.id}\n${row.reason}\n${row.decision?.note ?? ""}`.toLowerCase().includes(text)),
    );
    this.select(this.shown.includes(this.current) ? this.current : (this.shown.find(isToDo) ?? this.shown[0]));
  }

  select(row) {
    const changed = row !== this.current || !row;
    this.current = row;
    this.draw();
    const [list, top] = [$("list"), this.shown.indexOf(row) * ROW_HEIGHT];
    list.scrollTop = clamp(list.scrollTop, top + 2 * ROW_HEIGHT - list.clientHeight, top - ROW_HEIGHT);
    if (changed) this.open(row);
  }

  neighbour(step) {
    return this.shown[this.shown.indexOf(this.current) + step];
  }

  step(step) {
    if (this.neighbour(step)) this.select(this.neighbour(step));
  }

  /** The next pair that awaits a decision, going round at the end. */
  get upcoming() {
    const at = this.shown.indexOf(this.current);
    return this.shown.slice(at + 1).find(isToDo) ?? this.shown.slice(0, at).find(isToDo);
  }

  draw() {
    const { shown, rows } = this;
    const first = clamp(Math.floor($("list").scrollTop / ROW_HEIGHT) - 4, 0, Math.max(0, shown.length - 1));
    const visible = shown.slice(first, first + Math.ceil($("list").clientHeight / ROW_HEIGHT) + 8);
    Object.assign($("rows").style, { height: `${shown.length * ROW_HEIGHT}px`, paddingTop: `${first * ROW_HEIGHT}px` });
    $("rows").replaceChildren(...visible.map((row) => this.#item(row)));
    const total = rows.filter(({ key }) => key !== null).length;
    const done = total - rows.filter(isToDo).length;
    Object.assign($("progress"), { max: total, value: done });
    $("count").textContent = `${done} of ${total} decided${shown.length < rows.length ? ` · ${shown.length} shown` : ""}`;
  }

  #item(row) {
    const [item, state] = [element("li"), stateOf(row)];
    const error = row.error_px === null ? "" : ` · ${row.error_px.toFixed(1)} px`;
    item.append(element("b", row.id), element("small", row.verdict + error), element("small", state, state));
    Object.assign(item, { title: row.id, ariaCurrent: row === this.current, onclick: () => this.select(row) });
    item.dataset.verdict = row.verdict;
    return item;
  }
}
