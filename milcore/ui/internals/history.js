// After a click or a key, the first change of address is a new step, and any more replace it.
window.milcoreKeepsHistory ??= (() => {
  const push = history.pushState;
  let acted = false;
  for (const type of ["click", "keydown"]) addEventListener(type, () => (acted = true), true);
  addEventListener("popstate", () => (acted = false));
  history.pushState = function (...step) {
    (acted ? push : history.replaceState).apply(this, step);
    acted = false;
  };
  return true;
})();
