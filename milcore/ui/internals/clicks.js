// Messages to the server wait while the pointer is down, and leave in order once its click has been seen.
window.milcoreKeepsClicks ??= (() => {
  const send = WebSocket.prototype.send;
  let waiting = null;
  WebSocket.prototype.send = function (data) {
    if (waiting) waiting.push(() => send.call(this, data));
    else send.call(this, data);
  };
  const release = () => {
    const sends = waiting ?? [];
    waiting = null;
    for (const each of sends) each();
  };
  // A context menu or a native list can keep the release from the page, so the wait has a limit.
  let limit;
  const hold = () => {
    waiting ??= [];
    clearTimeout(limit);
    limit = setTimeout(release, 1000);
  };
  addEventListener("pointerdown", hold, true);
  for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => setTimeout(release), true);
  return true;
})();
