// Buttons and their keys. A key presses the visible, enabled button that names it in data-key.

const $ = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const KEY_ALIASES = { " ": "space", "=": "+", escape: "esc", backspace: "del", delete: "del" };

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function setPressed(id, pressed) {
  $(id).setAttribute("aria-pressed", pressed);
}

function isTyping(event) {
  return event.target.matches("input, select");
}

addEventListener("keydown", (event) => {
  const name = event.key.toLowerCase();
  if (isTyping(event)) {
    if (name === "escape" || name === "enter") event.target.blur();
    return;
  }
  if (name === " " && event.target.matches("button")) return;
  // AltGr, which some layouts need for brackets, arrives as Ctrl and Alt together.
  if ((event.ctrlKey && !event.altKey || event.metaKey) && name !== "z") return;
  if (event.altKey && /^[a-z0-9]$/.test(name)) return;
  const key = KEY_ALIASES[name] ?? name;
  const button = [...document.querySelectorAll("button[data-key]:enabled")].find(
    (candidate) => candidate.dataset.key.toLowerCase() === key && candidate.offsetParent,
  );
  if (!button) return;
  event.preventDefault();
  if (!event.repeat || !button.matches(".once")) button.click();
});

// After a mouse click the keys go back to the page.
addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());
addEventListener("change", (event) => event.target.matches("select") && event.target.blur());
