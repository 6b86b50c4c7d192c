// Keeps `#live` up to date, and helps with selecting. Every page also works without it.
"use strict";

const POLL_MS = 2000;
const byId = (id) => document.getElementById(id);
const picks = () => [...document.querySelectorAll("input[form=deny]")];
let submitting = false;

function countPicks() {
  const picked = picks().filter((box) => box.checked).length;
  if (byId("picked")) byId("picked").textContent = picked;
  if (byId("all")) {
    byId("all").checked = picked === picks().length;
    byId("all").indeterminate = picked > 0 && picked < picks().length;
  }
}

// What the person has ticked, typed or focused carries over.
function show(page) {
  const [old, fresh] = [byId("live"), page.getElementById("live")];
  const focused = old.contains(document.activeElement) && document.activeElement.id;
  for (const field of old.querySelectorAll("input[id], textarea[id]")) {
    const twin = page.getElementById(field.id);
    if (twin) Object.assign(twin, { checked: field.checked, value: field.value });
  }
  old.replaceWith(fresh);
  if (focused) byId(focused)?.focus({ preventScroll: true });
  if (fresh.dataset.news !== old.dataset.news) byId("news").textContent = fresh.dataset.news;
  byId("waiting").textContent = page.getElementById("waiting").textContent;
  document.title = page.title;
  countPicks();
}

async function refresh() {
  const response = await fetch(location.href, {
    headers: { "Tiergate-Shown": byId("live").dataset.version },
    signal: AbortSignal.timeout(15000),
  });
  if (submitting) return;
  if (response.redirected) return location.reload(); // The session has ended.
  if (!response.ok) throw new Error(response.statusText);
  if (response.status === 204) return;
  show(new DOMParser().parseFromString(await response.text(), "text/html"));
}

// A tab in the background asks less often, and still shows the count in its title.
async function poll() {
  byId("offline").hidden = await refresh().then(() => true, () => submitting);
  await new Promise((resolve) => {
    setTimeout(resolve, document.hidden ? 10 * POLL_MS : POLL_MS);
    document.onvisibilitychange = resolve;
  });
  poll();
}

document.addEventListener("change", ({ target }) => {
  if (target.id === "all") for (const box of picks()) box.checked = target.checked;
  countPicks();
});

// A double tap must not send a form twice.
document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (submitting) return event.preventDefault();
  submitting = true;
  event.submitter?.setAttribute("aria-busy", "true");
  // In case the person stops the page from loading.
  setTimeout(allowSubmitting, 10000);
});

function allowSubmitting() {
  submitting = false;
  document.querySelector("[aria-busy]")?.removeAttribute("aria-busy");
}

addEventListener("pageshow", () => {
  allowSubmitting();
  countPicks();
});
if (byId("live")) setTimeout(poll, POLL_MS);
