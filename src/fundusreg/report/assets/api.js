// Requests to the review server, and the line that reports on them.

const TOKEN = new URLSearchParams(location.search).get("token");
const MESSAGE_MS = 3000;
let messageTimer;

async function api(route, key = "", body = null) {
  const request = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`/api/${route}?${new URLSearchParams({ token: TOKEN, key })}`, request ?? {}).catch(() => {
    throw new Error("The server does not answer. Start fundusreg review again, and open its new link.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** A failure, or a `lasting` message, stays until the next one. */
function say(text, { failed = false, lasting = failed } = {}) {
  Object.assign($("message"), { textContent: text, className: failed ? "failed" : "" });
  clearTimeout(messageTimer);
  if (!lasting) messageTimer = setTimeout(() => ($("message").textContent = ""), MESSAGE_MS);
}
