// Which action a key stands for. Keys are heard on the whole page, so other controls keep theirs.
const KEYS = {
  ArrowRight: "next", ArrowLeft: "previous", n: "nextCase", p: "previousCase", g: "grid",
  a: "agree", d: "disagree",
  "+": "zoomIn", "=": "zoomIn", "-": "zoomOut", w: "window", i: "invert", 0: "reset",
  m: "modelView", h: "heat", x: "untick", f: "fullScreen", "?": "help",
  " ": "play", ",": "previousFrame", ".": "nextFrame", l: "loop",
  o: "regions", b: "draw", Enter: "finish", Delete: "remove", Backspace: "remove", z: "undo", e: "noLesion",
};
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const TYPING = "textarea, select, input:not([type=checkbox], .scrubber), [contenteditable=true], [role=dialog], [role=grid]";
const USES_ARROWS = ".scrubber, [role=slider], [role=radiogroup], [role=tablist], [role=listbox], [role=menu]";
const USES_SPACE = "button:not(.open, .mark), a, summary, [type=checkbox]";
const CLIP_ACTIONS = ["play", "previousFrame", "nextFrame", "loop"];
const DRAWING_ACTIONS = ["finish", "remove", "undo", "noLesion"];
const VERDICTS = ["agree", "disagree"];

function actionOfKey(event, { hasClip, isDrawing, isGrid, isAhead }) {
  const target = event.composedPath()[0];
  const isArrow = event.key in ARROWS;
  if (((event.ctrlKey || event.metaKey) && event.key !== "z") || event.altKey || target.closest?.(TYPING)) return null;
  if (isArrow && target.closest?.(USES_ARROWS)) return null;
  if ([" ", "Enter"].includes(event.key) && target.closest?.(USES_SPACE)) return null;
  if (isArrow && event.shiftKey) return "nudge";
  const action = KEYS[event.key] ?? KEYS[event.key.toLowerCase()];
  if (CLIP_ACTIONS.includes(action) && !hasClip) return null;
  if (DRAWING_ACTIONS.includes(action) && (!isDrawing || event.repeat || isGrid)) return null;
  if (VERDICTS.includes(action) && (event.repeat || isAhead || isDrawing)) return null;
  return action;
}

// A second press leaves the verdict standing, where a second click would withdraw it.
function giveVerdict(place) {
  const button = document.querySelectorAll("[class*=st-key-review-verdict] [role=radiogroup] button")[place];
  if (button?.getAttribute("aria-checked") === "false") button.click();
}
