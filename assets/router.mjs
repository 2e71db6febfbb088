// Changes page without reloading. The path names the profile and page, and the query keeps
// the token. The fragment belongs to the page, and is still there when one comes back to it.

import { onClick } from "./dom.mjs";

const fragments = new Map();
let shown = location.pathname;

function show() {
  shown = location.pathname;
  window.dash_clientside.set_props("route", { data: { path: shown, at: Date.now() } });
}

export function navigate(path) {
  fragments.set(location.pathname, location.hash);
  const address = path + location.search + (fragments.get(path) ?? "");
  if (path !== location.pathname) history.pushState(null, "", address);
  show();
}

onClick('a[href^="/"]:not([download])', (link, event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.pathname !== location.pathname) navigate(link.pathname);
});

addEventListener("popstate", () => {
  if (location.pathname !== shown) show();
});
