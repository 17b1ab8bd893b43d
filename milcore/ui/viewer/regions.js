// Regions over a frame: where the model looked, outlines, and the user's boxes.
// An overlay's own units are the file's pixels, so zoom, pan and oblong pixels need no arithmetic here.
const boxPath = ([left, top, right, bottom]) => `M${left} ${top}H${right}V${bottom}H${left}Z`;
const cornersPath = ([left, top, right, bottom]) => `M${left} ${top}h0M${right} ${top}h0M${right} ${bottom}h0M${left} ${bottom}h0`;

// `paths` are by class, and `area` is the part of the frame that the overlay covers.
function drawRegions(overlay, area, paths) {
  const [left, top, right, bottom] = area ?? [0, 0, 1, 1];
  overlay.setAttribute("viewBox", `${left} ${top} ${right - left} ${bottom - top}`);
  for (const path of overlay.children) path.setAttribute("d", (area && paths[path.getAttribute("class")]) || "");
}

// Those of the frame on the stage, with the bar under it that names them and holds the drawing tools.
class Regions {
  constructor(bar, drawing) {
    Object.assign(this, { bar, drawing });
    this.find = (selector) => bar.querySelector(selector);
  }

  draw(data, { current, picture, frame, area }, { isDrawing, isVisible, isGrid }) {
    const { drawing } = this;
    const [looked, outline] = [data.tiles[current].regions[frame]?.looked, picture?.outlines[frame]];
    const [boxes, proposed] = [drawing.boxes ?? drawing.all[current][frame], isDrawing && drawing.proposed];
    const selected = isDrawing && (drawing.selected ?? proposed);
    drawRegions(drawing.overlay, area, {
      looked: !proposed && looked,
      outline,
      boxes: boxes?.map(boxPath).join(""),
      proposed: proposed && boxPath(proposed),
      handles: selected && cornersPath(selected),
    });
    const finding = isGrid || !picture?.whole ? "" : isDrawing ? drawingHint(drawing) : findingInWords(looked, outline, boxes);
    setText(this.find(".finding"), finding);
    this.find(".finding").title = finding;
    this.drawKeys(data, boxes, proposed);
    this.drawButtons(data, boxes, proposed, { isDrawing, isVisible });
  }

  drawKeys(data, boxes, proposed) {
    const everyFrame = data.tiles.flatMap((tile) => Object.values(tile.regions));
    const some = (kind) => everyFrame.some((frame) => frame[kind] !== null);
    this.bar.hidden = !(everyFrame.length || data.outlined) || !data.hasPixels;
    const keys = {
      looked: proposed ? "Proposed box" : some("looked") && (some("boxes") ? "What the model found" : "Where the model looked"),
      outline: data.outlined ? "The cohort's outline" : (boxes?.length || some("boxes")) && "Your box",
    };
    for (const [kind, text] of Object.entries(keys)) Object.assign(this.find(`.of-${kind}`), { textContent: text, hidden: !text });
  }

  drawButtons(data, boxes, proposed, { isDrawing, isVisible }) {
    const { drawing } = this;
    const button = (action) => this.find(`[data-action=${action}]`);
    setText(button("regions"), isVisible ? "Hide outlines" : "Show outlines");
    setText(button("finish"), proposed ? "Accept the box" : "Done");
    button("regions").hidden = button("draw").hidden = isDrawing;
    button("undo").disabled = !drawing.history.length;
    button("remove").disabled = !drawing.selected;
    button("finish").disabled = Boolean(data.drawing?.outlining) && !drawing.canFinish;
    Object.assign(button("noLesion"), { disabled: !drawing.place, ariaPressed: boxes?.length === 0 });
  }
}

function drawingHint({ place, proposed, boxes }) {
  if (!place) return "The model does not see this frame. Click the picture for the nearest one that it does.";
  if (proposed) return "Press Enter to accept this box, adjust it, or draw your own.";
  if (!boxes) return "Drag a box round the lesion.";
  return boxes.length ? "Drag a box or its edges to adjust it. Enter when done." : "Marked as having no lesion.";
}

function findingInWords(looked, outline, boxes) {
  if (boxes?.length) return "The model keeps to your box.";
  const sentences = [looked === "" && "No lesion found in this image.", outline === "" && "The cohort marks none here."];
  return sentences.filter(Boolean).join(" ");
}

// A clip's tile says that no lesion was found only if that is so in all its scored frames.
function drawTileRegions(tile, { frame, outlines } = {}, area, regions, boxes) {
  const paths = { looked: regions[frame]?.looked, outline: outlines?.[frame], boxes: boxes[frame]?.map(boxPath).join("") };
  drawRegions(tile.querySelector(".overlay"), area, paths);
  const frames = Object.keys(regions);
  tile.querySelector(".none-found").hidden = !frames.length || frames.some((at) => regions[at].looked !== "" || boxes[at]);
}
