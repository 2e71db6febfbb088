// Tells the user when the server has stopped, has restarted or has failed to answer a request.

import { iconButton, make } from "./dom.mjs";

const RETRY_MS = 2000;
const OUTAGES = {
  stopped:
    "The Streamscope server does not answer, so this page cannot be updated. If it has stopped, " +
    "its terminal may show why. Start it again, or reconnect if you reach it through SSH.",
  restarted:
    "Streamscope was restarted and has a new token. Open the URL that it printed in another " +
    "tab of this browser. This tab will then return to its view.",
};
const FAILED =
  "The server could not update this page. Its terminal shows why. Reload to try again.";

const browserFetch = window.fetch.bind(window);
let isChecking = false;

function clearProblem() {
  document.getElementById("problem")?.remove();
  document.body.classList.remove("outdated");
}

/** Shows a message below the top bar. An outage's message stays until the outage ends. */
export function showProblem(message, { isOutage = false } = {}) {
  const current = document.getElementById("problem");
  if (current?.textContent === message) return;
  current?.remove();
  const dismiss = !isOutage && iconButton("x-lg", "Dismiss", clearProblem);
  const banner = make("div", { id: "problem", role: "alert" }, make("span", {}, message), dismiss);
  document.body.prepend(banner);
}

/** Returns the message for the server's outage, or null if it answers. */
async function findOutage() {
  const options = { method: "HEAD", cache: "no-store" };
  const response = await browserFetch(import.meta.url, options).catch(() => null);
  if (response?.ok) return null;
  return response?.status === 403 ? OUTAGES.restarted : OUTAGES.stopped;
}

/** Reports an outage until it ends, and then reloads the page, whose URL restores the view. */
export async function checkConnection() {
  if (isChecking) return;
  isChecking = true;
  let outage = await findOutage();
  const wasDown = Boolean(outage);
  while (outage) {
    showProblem(outage, { isOutage: true });
    document.body.classList.add("outdated");
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    outage = await findOutage();
  }
  isChecking = false;
  if (wasDown) location.reload();
}

async function reportFailedCallback(response) {
  const body = await response?.json().catch(() => null);
  if (!document.body.classList.contains("outdated")) showProblem(body?.error ?? FAILED);
  document.body.classList.add("outdated");
}

// Dash reports a failed callback only in the console and leaves the old content on screen. It has
// no hook for this, so all requests are watched here.
window.fetch = async (resource, options) => {
  const isCallback = String(resource).includes("_dash-update-component");
  try {
    const response = await browserFetch(resource, options);
    if (response.status === 403) checkConnection();
    if (!response.ok && isCallback) reportFailedCallback(response.clone());
    return response;
  } catch (error) {
    if (error.name === "AbortError") throw error;
    checkConnection();
    if (isCallback) reportFailedCallback(null);
    throw error;
  }
};

addEventListener("navigated", ({ detail }) => detail.isNewPage && clearProblem());
