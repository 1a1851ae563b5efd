// Keeps each part of the page with data-live as the server renders it.
for (const part of document.querySelectorAll("[data-live]")) {
  let source;
  const connect = () => {
    source?.close();
    if (document.hidden) return;
    source = new EventSource(part.dataset.live);
    source.onmessage = ({ data }) => {
      const focused = part.contains(document.activeElement) && document.activeElement.id;
      const wasOpen = [...part.querySelectorAll("details")].map((details) => details.open);
      part.innerHTML = data;
      part.querySelectorAll("details").forEach((details, i) => (details.open = wasOpen[i]));
      if (focused) document.getElementById(focused)?.focus();
    };
    source.addEventListener("end", () => source.close());
    // The browser itself tries again only after a lost connection, not after the ingress's 502.
    source.onerror = () => source.readyState === EventSource.CLOSED && setTimeout(connect, 5000);
  };
  document.addEventListener("visibilitychange", connect);
  connect();
}

// Back can revive a page as it was left, whatever Cache-Control says. Its form would start from old settings.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
