// Fetches each page with the link's token in a header, and shows it. The token lives in this tab's
// history entries, which need no cookie or storage, and so work in a frame on another site.

const LIVE_EVERY_MS = 2000;
const TOKEN = /^#(arp_\w+)$/;

let session = {};
let turn = 0;
let busy = false;
let shown = false;
const served = new WeakMap();

const here = () => location.pathname + location.search;

function ask(url, options = {}) {
  const headers = { "Arauto-Zone": Intl.DateTimeFormat().resolvedOptions().timeZone ?? "UTC" };
  if (session.token) headers.Authorization = `Bearer ${session.token}`;
  if (session.locale) headers["Arauto-Locale"] = session.locale;
  return fetch(url, { ...options, headers });
}

async function pageOf(response) {
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  // An error page of a proxy in front is not ours to show.
  if (!page.body.dataset.offline) throw new Error(`HTTP ${response.status}`);
  return page;
}

function say(text) {
  const toast = Object.assign(document.createElement("p"), { className: "toast", textContent: text });
  document.getElementById("toasts").replaceChildren(toast);
  setTimeout(() => toast.remove(), 6000);
}

async function working(control, work) {
  const mine = ++turn;
  busy = true;
  control?.setAttribute("aria-busy", "true");
  try {
    await work(() => mine === turn);
  } catch {
    say(document.body.dataset.offline);
  } finally {
    control?.removeAttribute("aria-busy");
    if (mine === turn) busy = false;
  }
}

function go(url, { body, replace, control } = {}) {
  return working(control, async (wanted) => {
    const response = await ask(url, body && { method: "POST", body });
    const link = response.headers.get("Arauto-Open");
    if (link) return location.assign(link);
    const page = await pageOf(response);
    if (!wanted()) return;
    // The answer to a form has no address of its own, unless it redirects.
    const address = new URL(body && !response.redirected ? here() : response.url, location);
    address.searchParams.delete("done");
    const samePlace = address.pathname === location.pathname && (!body || response.redirected);
    const stays = replace || (address.pathname + address.search === here() && (samePlace || !response.ok));
    if (response.ok) session.locale = page.documentElement.lang;
    history[stays ? "replaceState" : "pushState"](session, "", address);
    show(page, samePlace && !replace, shown);
  });
}

function show(page, samePlace, moveFocus) {
  const focused = samePlace && document.activeElement.id;
  shown = true;
  document.title = page.title;
  document.documentElement.lang = page.documentElement.lang;
  Object.assign(document.body.dataset, page.body.dataset);
  document.getElementById("page").replaceWith(page.getElementById("page"));
  for (const region of document.querySelectorAll("[data-live]")) served.set(region, region.outerHTML);
  for (const block of document.querySelectorAll("pre, .prose table")) block.tabIndex = 0;
  if (page.body.dataset.done) say(page.body.dataset.done);
  if (!samePlace) scrollTo(0, 0);
  const tab = document.querySelector(".tabs [aria-current]");
  if (tab) tab.parentNode.scrollLeft = tab.offsetLeft + tab.offsetWidth * 2 - innerWidth;
  const target = document.querySelector("[aria-invalid=true], [autofocus]") ?? document.getElementById(focused);
  if (target) target.focus();
  else if (moveFocus) document.querySelector("main").focus({ preventScroll: true });
  const next = document.querySelector("a[data-follow]");
  if (next) go(next.href, { replace: true });
}

async function refresh() {
  if (busy || document.hidden || !document.querySelector("[data-live]")) return;
  const mine = turn;
  const response = await ask(here());
  const page = await pageOf(response);
  if (mine !== turn) return;
  if (response.status === 401) return show(page, false, false);
  for (const region of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(region.id);
    const selecting = !getSelection().isCollapsed && region.contains(getSelection().anchorNode);
    if (!fresh || selecting || region.matches(":active") || fresh.outerHTML === served.get(region)) continue;
    served.set(fresh, fresh.outerHTML);
    const focused = region.contains(document.activeElement) && document.activeElement;
    const unfolded = [...region.querySelectorAll("details[id][open]")].map((each) => each.id);
    const place = [...region.querySelectorAll(focused ? focused.localName : "main")].indexOf(focused);
    region.replaceWith(fresh);
    for (const id of unfolded) document.getElementById(id)?.setAttribute("open", "");
    if (focused) {
      const again = document.getElementById(focused.id) ?? fresh.querySelectorAll(focused.localName)[place];
      again?.focus({ preventScroll: true });
    }
  }
}

function download(link) {
  return working(link, async () => {
    const response = await ask(link.href);
    if (!response.ok) return show(await pageOf(response), false, true);
    const href = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement("a"), { href, download: link.download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
}

async function copy(button) {
  const source = document.getElementById(button.dataset.copy);
  try {
    await navigator.clipboard.writeText(source.textContent);
  } catch {
    // A frame with no clipboard-write permission, or a page on plain http.
    const fill = (event) => {
      event.preventDefault();
      event.clipboardData.setData("text/plain", source.textContent);
    };
    addEventListener("copy", fill, { once: true });
    getSelection().selectAllChildren(button);
    if (!document.execCommand("copy")) return;
    getSelection().removeAllRanges();
  }
  say(button.dataset.copied);
}

function addRow(button) {
  const rows = document.getElementById(button.dataset.addRow);
  const row = rows.appendChild(rows.lastElementChild.cloneNode(true));
  for (const input of row.querySelectorAll("input")) input.value = "";
  row.querySelector("input").focus();
  button.hidden = rows.children.length >= Number(button.dataset.most);
}

function follow(event, link) {
  event.preventDefault();
  if (link.getAttribute("href").startsWith("#")) {
    const target = document.getElementById(decodeURIComponent(link.hash.slice(1)));
    target.tabIndex = -1;
    target.focus({ preventScroll: true });
    target.scrollIntoView();
  } else if (link.download) download(link);
  else if (event.button || event.ctrlKey || event.metaKey || event.shiftKey) {
    open(`${link.href}#${session.token}`, "_blank", "noopener");
  } else go(link.href);
}

function click(event) {
  const control = event.target.closest("a[href], button");
  if (!control || event.button > 1) return;
  if (control.origin === location.origin && !control.target) follow(event, control);
  else if (event.button) return;
  else if (control.dataset.copy) copy(control);
  else if (control.dataset.addRow) addRow(control);
  else if (control.dataset.locale) {
    session = { ...session, locale: control.dataset.locale };
    go(here());
  }
}

function submit(event) {
  event.preventDefault();
  const form = event.target;
  const control = event.submitter ?? form;
  const action = form.getAttribute("action");
  const fields = [...new FormData(form, event.submitter)];
  if (form.method !== "post") go(`${action}?${new URLSearchParams(fields.filter(([, value]) => value))}`);
  else if (!form.querySelector("[aria-busy]")) go(action, { body: new URLSearchParams(fields), control });
}

function arrive() {
  const token = location.hash.match(TOKEN)?.[1];
  if (token) session = { token };
  // An earlier entry of the same link has the language of that time, which the viewer may have changed since.
  else if (history.state && !(shown && history.state.token === session.token)) session = history.state;
  history.replaceState(session, "", here());
  go(here(), { replace: true });
}

addEventListener("click", click);
addEventListener("auxclick", click);
addEventListener("submit", submit);
addEventListener("change", (event) => event.target.matches("[data-submit]") && event.target.form.requestSubmit());
addEventListener("popstate", arrive);
if (document.querySelector("main[aria-busy]")) arrive();

for (;;) {
  await new Promise((resolve) => setTimeout(resolve, LIVE_EVERY_MS));
  // A failed refresh leaves the page as it is until the next.
  await refresh().catch(() => {});
}
