// Fetches the page again whenever the server says that one of its tags has been flushed.

let stream;

function follow() {
  stream?.close();
  // A browser has few connections for one site, so hidden tabs give theirs up.
  if (document.hidden) return;
  const query = new URLSearchParams({ path: location.pathname, ...document.body.dataset });
  stream = new EventSource(`/changes?${query}`);
  stream.onmessage = refresh;
}

async function refresh() {
  stream.close();
  // What is being typed is not thrown away.
  if (document.querySelector("details[open]")) return setTimeout(refresh, 1000);
  const response = await fetch(location.href, { cache: "no-store" }).catch(() => null);
  if (!response || response.status >= 500) return setTimeout(refresh, 1000);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (response.redirected) history.replaceState(null, "", response.url);
  document.title = fresh.title;
  document.body.replaceWith(fresh.body);
  follow();
}

document.addEventListener("visibilitychange", follow);
follow();
