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
    for (const delayed of sends) delayed();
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

  // Streamlit sends what was typed a moment after its field is left. A download must not overtake it.
  const commit = () => document.activeElement.matches("input, textarea") && document.activeElement.blur();
  const downloadAfterTyping = (event) => {
    const button = event.isTrusted && event.target.closest(".stDownloadButton button");
    if (!button) return;
    event.stopPropagation();
    commit();
    if (event.detail < 2) setTimeout(() => button.click(), 100);
  };
  addEventListener("click", downloadAfterTyping, true);

  // Escape would close the popover and drop an unsent note with it.
  const saveNote = (event) => {
    if (event.key !== "Escape" || !event.target.matches("[class*=st-key-review-note] textarea")) return;
    event.stopPropagation();
    commit();
  };
  addEventListener("keydown", saveNote, true);

  // The second half of a double click must not press another button that has moved under the pointer.
  let first;
  const pressOne = (event) => {
    const element = event.target.closest(".stButton")?.closest(".stElementContainer");
    const name = element && (/st-key-\S+/.exec(element.className)?.[0] ?? element.textContent);
    if (event.detail < 2) first = name;
    else if (name && name !== first) event.stopPropagation();
  };
  addEventListener("click", pressOne, true);
  return true;
})();
