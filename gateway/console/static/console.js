// Keeps `#live` up to date, and helps with selecting. Every page also works without it.
"use strict";

const POLL_MS = 2000;
const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const picks = () => all("input[form=deny]:enabled");
const rowsOf = (live) => new Map(all("[data-row]", live).map((row) => [row.dataset.row, row]));
const address = byId("live")?.dataset.address;
let submitting = false;
// A newer `#live`, which waits until the person asks for it.
let heldBack = null;

function takeStock() {
  const picked = picks().filter((box) => box.checked).length;
  if (byId("picked")) byId("picked").textContent = picked;
  if (byId("all")) {
    byId("all").checked = picked > 0 && picked === picks().length;
    byId("all").indeterminate = picked > 0 && picked < picks().length;
  }
  for (const label of all(".unsent")) label.hidden = !label.control.value;
}

// What is entered goes by its field's id, and never by its place.
function entered(fields) {
  return fields.map(({ id, type, checked, value }) => [id, type === "checkbox" ? { checked } : { value }]);
}

function enter(entries) {
  for (const [id, entry] of entries) if (byId(id)) Object.assign(byId(id), entry);
  takeStock();
}

// Only what differs is replaced, so that a field in use keeps its caret and its keyboard.
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  const shape = (node) => [node.nodeName, node.id, node.childNodes.length].join();
  if (!old.attributes || shape(old) !== shape(fresh)) return old.replaceWith(fresh.cloneNode(true));
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
  [...old.childNodes].forEach((child, place) => patch(child, fresh.childNodes[place]));
}

function show(fresh) {
  const old = byId("live");
  const edited = old.dataset.revision !== fresh.dataset.revision;
  // Arguments and a grant were entered for the call as it then was.
  const entries = entered(all(edited ? "#reason" : ":is(input, textarea, select)[id]", old));
  const [focused, opened] = [document.activeElement.id, all("details[id][open]", old)];
  if (edited) old.replaceWith(fresh);
  else patch(old, fresh);
  for (const { id } of opened) byId(id)?.setAttribute("open", "");
  if (focused) byId(focused)?.focus({ preventScroll: true });
  enter(entries);
  holdBack(null, "");
}

function holdBack(fresh, offer) {
  heldBack = fresh;
  Object.assign(byId("update"), { value: offer, hidden: !offer });
}

// No row comes, goes or moves unasked: it could take a click that was meant for another.
function markRows(fresh) {
  const [shown, latest] = [rowsOf(byId("live")), rowsOf(fresh)];
  const gone = fresh.dataset.gone.split(" ");
  for (const [id, row] of shown) {
    row.classList.toggle("gone", gone.includes(id));
    if (latest.has(id)) patch(row.querySelector("a"), latest.get(id).querySelector("a"));
    for (const box of all("input", row)) {
      box.disabled = gone.includes(id);
      box.checked &&= !box.disabled;
    }
  }
  const arrived = [...latest.keys()].filter((id) => !shown.has(id)).length;
  const pages = (live) => all(".pager a", live).length;
  const stale = all(".gone").length || pages(fresh) !== pages(byId("live"));
  holdBack(fresh, arrived ? `${arrived} new` : stale ? "Update the list" : "");
  takeStock();
}

function receive(page) {
  const [live, fresh] = [byId("live"), page.getElementById("live")];
  const { version, news, notice, revision } = fresh.dataset;
  if (news !== live.dataset.news) byId("news").textContent = news;
  if (notice !== live.dataset.notice) {
    byId("changed").firstChild.textContent = notice;
    byId("changed").hidden = !notice;
  }
  if (rowsOf(live).size) markRows(fresh);
  // Or a press meant for the old arguments could approve the new ones.
  else if (revision && revision !== live.dataset.revision) holdBack(fresh, "Show the edited call");
  else show(fresh);
  Object.assign(byId("live").dataset, { version, news }, notice === undefined ? {} : { notice });
  if (byId("waiting")) byId("waiting").textContent = page.getElementById("waiting").textContent;
  document.title = page.title;
}

async function refresh() {
  const response = await fetch(address, {
    headers: {
      "Tiergate-Shown": byId("live").dataset.version,
      "Tiergate-Rows": [...rowsOf(byId("live")).keys()].join(" "),
    },
    signal: AbortSignal.timeout(15000),
  });
  if (submitting) return;
  if (response.redirected) return location.reload(); // The session has ended.
  if (!response.ok) throw new Error(response.statusText);
  if (response.status === 204) return;
  receive(new DOMParser().parseFromString(await response.text(), "text/html"));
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
  takeStock();
});

document.addEventListener("click", ({ target }) => {
  if (target.id === "update") show(heldBack);
  if (target.matches("#update, #changed input")) byId("changed").hidden = true;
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
  takeStock();
});

// Ticks, a reason and an edit outlast a look at another page, and signing in again.
function keepDrafts() {
  const key = `${document.body.dataset.me} ${address}`;
  let sent = false;
  enter(JSON.parse(sessionStorage.getItem(key) ?? "[]"));
  // An edit must not be sent unseen.
  for (const field of all("details textarea")) field.closest("details").open ||= field.value !== field.defaultValue;
  document.addEventListener("submit", ({ target }) => (sent = target.elements.reason !== undefined));
  document.addEventListener("input", () => (sent = false));
  addEventListener("pagehide", () => {
    const kept = all("[data-keep]").filter((field) => (field.type === "checkbox" ? field.checked : field.value));
    if (sent || !kept.length) sessionStorage.removeItem(key);
    else sessionStorage.setItem(key, JSON.stringify(entered(kept)));
  });
}

// A part that is slow to work out starts as a link, and is taken from the page that it leads to.
async function fillIn(part) {
  const link = part.querySelector("a");
  link.setAttribute("aria-busy", "true");
  const html = await fetch(link.href).then((response) => response.text(), () => "");
  link.removeAttribute("aria-busy");
  part.replaceWith(new DOMParser().parseFromString(html, "text/html").getElementById(part.id) ?? part);
}

all("[data-later]").forEach(fillIn);

if (address) {
  // A form that was refused is answered at its own address, which a reload would send it to again.
  history.replaceState(null, "", address + location.hash);
  setTimeout(poll, POLL_MS);
  keepDrafts();
}
