// Keeps the page's own files, so that it opens where the service cannot be reached. No API response is cached.

const CACHE_NAME = "roomprint";
const NETWORK_TIMEOUT_MS = 3000;
const { scope } = registration;

let isNetworkSlow = false; // set per navigation, so that one timeout does not recur for each module

async function fetchAndCache(url) {
  const response = await fetch(url, { cache: "no-cache" });
  if (response.ok) await (await caches.open(CACHE_NAME)).put(url, response.clone());
  return response;
}

async function respondToRequest(url, isNavigation) {
  const cachedResponse = await caches.match(url);
  if (!cachedResponse) return fetchAndCache(url);
  if (isNetworkSlow && !isNavigation) return cachedResponse;
  const timeout = new Promise((resolve) => setTimeout(resolve, NETWORK_TIMEOUT_MS));
  const response = await Promise.race([fetchAndCache(url), timeout]).catch(() => null);
  isNetworkSlow = !response?.ok;
  return isNetworkSlow ? cachedResponse : response;
}

const isPageFile = (url) => url === scope || url.startsWith(`${scope}static/`);

addEventListener("install", () => skipWaiting());
addEventListener("activate", (event) => event.waitUntil(clients.claim()));
addEventListener("fetch", (event) => {
  const [url] = event.request.url.split("#");
  if (isPageFile(url)) event.respondWith(respondToRequest(url, event.request.mode === "navigate"));
});
// The page posts the URLs that it loaded before this worker was in control.
addEventListener("message", (event) => {
  event.waitUntil(Promise.allSettled(event.data.filter(isPageFile).map(fetchAndCache)));
});
