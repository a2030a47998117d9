// Keeps a page current while something on it is pending. Every page also works without this.

const PAUSE_MS = 500;

// A part is replaced only when its `data-live` has changed, so that buttons stay put under the pointer.
async function refresh() {
  const response = await fetch(location.href);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  const focused = document.activeElement;
  for (const part of document.querySelectorAll("[data-live]")) {
    const next = fresh.getElementById(part.id);
    if (next && part.isConnected && next.dataset.live !== part.dataset.live) part.replaceWith(next);
  }
  if (!focused.isConnected) document.getElementById(focused.id)?.focus();
  return response.ok && !fresh.querySelector("[type=password]");
}

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

while (document.querySelector("[data-pending]")) {
  await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  // After a failure it slows down, and does not give up: the service may only be restarting.
  if (!document.hidden && !(await refresh().catch(() => false))) {
    await new Promise((resolve) => setTimeout(resolve, 10 * PAUSE_MS));
  }
}
