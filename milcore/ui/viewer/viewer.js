// Joins the stage, the tiles and the dial to the toolbar, the keys and the server.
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
const LONGEST_AHEAD_MS = 5000;

// A second press leaves the verdict standing, where a second click would withdraw it.
function giveVerdict(place) {
  const button = document.querySelectorAll("[class*=st-key-review-verdict] [role=radiogroup] button")[place];
  if (button?.getAttribute("aria-checked") === "false") button.click();
}

class Viewer {
  constructor(root) {
    this.element = root.querySelector(".viewer");
    this.find = (selector) => root.querySelector(selector);
    this.drawing = new Drawing(this.find(".sheet .overlay"), {
      onMove: () => this.drawRegions(),
      onEdit: (edit) => (this.setStateValue("drawn", { case: this.data.case, ...edit }), this.drawSoon()),
    });
    this.stage = new Stage(this.find(".stage"), this.find(".readout"), this.drawing);
    this.player = new Player(this.find(".player"), this.stage, () => this.drawOverlay());
    this.on = { grid: false, modelView: false, heat: false, help: false, regions: true };
    this.listening = new AbortController();
    const { signal } = this.listening;
    window.addEventListener(RECEIVED_EVENT, () => this.drawSoon(), { signal });
    document.addEventListener("keydown", (event) => this.key(event), { signal });
    document.addEventListener("click", ({ target }) => {
      if (target.closest(".st-key-case-next button")) this.showAhead(true);
      if (target.closest(".st-key-case-previous button")) this.showAhead(false);
    }, { signal });
    this.element.onclick = (event) => this.click(event);
    this.stage.element.onclick = () => this.stage.tool === "draw" && this.seekScoredFrame();
    this.find(".opacity").oninput = () => this.draw();
  }

  close() {
    this.listening.abort();
    clearTimeout(this.giveUp);
    this.stage.observer.disconnect();
    this.player.open(null);
  }

  update({ data, setStateValue, setTriggerValue }) {
    const isNew = data.case !== this.data?.case;
    Object.assign(this, { data, setStateValue, setTriggerValue });
    if (isNew) {
      this.ahead = null;
      this.on.heat = Boolean(data.heat);
      this.tiles = data.tiles.map((_, index) => makeTile(this.find("template"), index));
      this.find(".tiles").replaceChildren(...this.tiles);
      this.stage.reset();
      if (data.drawing?.outlining) this.stage.forget();
      if (data.drawing?.outlining || this.stage.tool === "draw") this.useTool(this.usualTool);
    }
    this.drawing.update(data, isNew);
    // The server's ticks hold, unless it has yet to hear of the latest one made here.
    if (isNew || data.edit >= this.edit) Object.assign(this, { leftOut: new Set(data.leftOut), edit: data.edit });
    this.element.style.height = data.height ? `${data.height}px` : "";
    if (isNew) this.select(data.first);
    else this.draw();
  }

  get picture() {
    return this.received("picture").get(this.current);
  }

  get usualTool() {
    return this.data.drawing?.outlining ? "draw" : "pan";
  }

  // The focus goes to the stage, or Enter would press whichever button was clicked last.
  useTool(tool) {
    this.stage.tool = tool;
    if (tool === "draw") this.stage.element.focus({ preventScroll: true });
  }

  get probabilities() {
    return this.data.scores?.probability.values;
  }

  get counted() {
    return this.probabilities?.filter((value) => value !== null).length ?? 0;
  }

  get weights() {
    return this.counted > 1 ? this.data.scores.attention?.values : undefined;
  }

  received(kind) {
    const mine = ({ viewer, case: id, kind: its }) => viewer === this.data.key && id === this.data.case && its === kind;
    return new Map([...received.values()].filter(mine).map((message) => [message.index, message]));
  }

  // The model's view is shown as the model gets it: square pixels, of no known size.
  view(picture = {}) {
    const { whole, area, modelView, crop, spacing, aspect, problem } = picture;
    return this.on.modelView ? { url: modelView, area: crop, aspect: 1, problem } : { url: whole, area, spacing, aspect, problem };
  }

  // The next case's first image is here already, and shows while the server draws the rest of that case.
  showAhead(wanted) {
    this.ahead = wanted && !this.on.grid && [...received.values()].find(({ after }) => after === this.data.case);
    clearTimeout(this.giveUp);
    if (this.ahead) {
      this.player.open(null);
      this.stage.reset();
      this.giveUp = setTimeout(() => this.showAhead(false), LONGEST_AHEAD_MS);
    }
    this.draw();
  }

  select(index) {
    this.current = clamp(index, 0, this.tiles.length - 1);
    const maps = this.received("heat");
    if (this.on.heat && maps.size && !maps.has(this.current)) this.reportHeat();
    this.draw();
    // Not scrollIntoView, which would move the whole page too.
    const [strip, tile] = [this.find(".tiles"), this.tiles[this.current]];
    strip.scrollTo({
      left: clamp(strip.scrollLeft, tile.offsetLeft + tile.offsetWidth + 40 - strip.clientWidth, tile.offsetLeft - 40),
      top: clamp(strip.scrollTop, tile.offsetTop + tile.offsetHeight + 8 - strip.clientHeight, tile.offsetTop - 8),
    });
  }

  click({ target, detail }) {
    const index = Number(target.closest("[data-index]")?.dataset.index);
    const method = target.closest(".row-end:enabled")?.dataset.method;
    if (target.matches(".tick")) this.toggle(index);
    else if (method) this.setTriggerValue("method", method);
    else if (index >= 0) {
      this.on.grid = false;
      this.select(index);
    } else this.act(target.closest("[data-action]")?.dataset.action);
    if (detail && target.closest("button")) this.useTool(this.stage.tool);
  }

  key(event) {
    const target = event.composedPath()[0];
    const arrow = ARROWS[event.key];
    if (((event.ctrlKey || event.metaKey) && event.key !== "z") || event.altKey || target.closest?.(TYPING)) return;
    if (arrow && target.closest?.(USES_ARROWS)) return;
    const action = KEYS[event.key] ?? KEYS[event.key.toLowerCase()];
    if (CLIP_ACTIONS.includes(action) && !this.player.clip) return;
    if (DRAWING_ACTIONS.includes(action) && (this.stage.tool !== "draw" || event.repeat || this.on.grid)) return;
    if (VERDICTS.includes(action) && (event.repeat || this.ahead || this.stage.tool === "draw")) return;
    if ([" ", "Enter"].includes(event.key) && target.closest?.(USES_SPACE)) return;
    if (arrow && event.shiftKey) {
      if (this.stage.tool === "window") this.stage.adjust(10 * arrow[0], 5 * arrow[1]);
      else this.stage.panBy(-40 * arrow[0], -40 * arrow[1]);
    } else if (action) this.act(action);
    else return;
    event.preventDefault();
  }

  act(action) {
    const { stage, player, drawing, on, data } = this;
    const step = (by) => data.steps && (this.showAhead(by > 0), this.setTriggerValue("step", { by }));
    const actions = {
      next: () => this.select(this.current + 1),
      previous: () => this.select(this.current - 1),
      nextCase: () => step(1),
      previousCase: () => step(-1),
      agree: () => giveVerdict(0),
      disagree: () => giveVerdict(1),
      grid: () => ((on.grid = !on.grid), this.select(this.current)),
      zoomIn: () => stage.zoomBy(1.4),
      zoomOut: () => stage.zoomBy(1 / 1.4),
      window: () => this.useTool(stage.tool === "window" ? this.usualTool : "window"),
      invert: () => ((stage.inverted = !stage.inverted), stage.paint()),
      reset: () => (stage.tool === "window" && this.useTool(this.usualTool), stage.reset()),
      modelView: () => (on.modelView = Boolean(data.explorable) && !on.modelView),
      heat: () => data.explorable && data.hasPixels && this.toggleHeat(),
      untick: () => this.toggle(this.current),
      tickAll: () => (this.leftOut.clear(), this.report()),
      fullScreen: () => (document.fullscreenElement ? document.exitFullscreen() : this.element.requestFullscreen()),
      play: () => player.toggle(),
      previousFrame: () => player.step(-1),
      nextFrame: () => player.step(1),
      loop: () => (player.loops = !player.loops),
      help: () => (on.help = !on.help),
      regions: () => (on.regions = !on.regions),
      draw: () => data.drawing && this.toggleDrawing(),
      finish: () => (drawing.finish(), this.useTool(this.usualTool)),
      remove: () => drawing.remove(),
      undo: () => this.undo(),
      noLesion: () => data.drawing.outlining && drawing.set(drawing.saved?.length === 0 ? null : []),
    };
    actions[action]?.();
    if (action) this.draw();
  }

  toggle(index) {
    if (!this.data.explorable || this.ahead) return;
    // The last image stays: an empty bag has no risk.
    if (!this.leftOut.delete(index) && this.leftOut.size < this.tiles.length - 1) this.leftOut.add(index);
    this.report();
    this.draw();
  }

  report() {
    this.setStateValue("left_out", { case: this.data.case, images: [...this.leftOut], edit: ++this.edit });
  }

  toggleDrawing() {
    this.useTool(this.stage.tool === "draw" ? this.usualTool : "draw");
    if (this.stage.tool === "draw") this.seekScoredFrame();
  }

  // The model sees only some of a clip's frames, so only those take a box.
  seekScoredFrame() {
    const { player } = this;
    if (!player.clip || this.drawing.place) return;
    const frames = Object.keys(this.data.tiles[this.current].regions).map(Number);
    player.seek(frames.sort((one, other) => Math.abs(one - player.shown) - Math.abs(other - player.shown))[0]);
  }

  undo() {
    const changed = this.drawing.undo();
    if (!changed) return;
    this.select(changed.image);
    if (this.player.clip && this.player.shown !== Number(changed.frame)) this.player.seek(changed.frame);
  }

  toggleHeat() {
    this.on.heat = !this.on.heat;
    this.reportHeat();
    // A clip's map is of the frame on its tile.
    if (this.on.heat && this.player.clip) this.player.seek(this.picture.frame);
  }

  // The server works out the open image's map first.
  reportHeat() {
    this.setStateValue("heat", this.on.heat && { case: this.data.case, image: this.current });
  }

  drawSoon() {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.draw());
  }

  draw() {
    const { data, on, stage, weights } = this;
    this.element.getRootNode().host.toggleAttribute("data-ahead", Boolean(this.ahead));
    if (this.ahead) return void stage.show(this.view(this.ahead));
    const pictures = this.received("picture");
    const pressed = { ...on, invert: stage.inverted, window: stage.tool === "window", draw: stage.tool === "draw" };
    for (const [action, state] of Object.entries(pressed)) this.find(`[data-action=${action}]`).ariaPressed = state;
    // Readers get no dial: it would be an aid that their unaided reading lacked.
    const radial = Boolean(data.explorable) && data.tiles.filter(({ angle }) => angle !== null).length > 1;
    Object.assign(this.element.dataset, {
      ...pressed,
      radial,
      grid: on.grid || !data.hasPixels,
      pixels: data.hasPixels,
      explorable: Boolean(data.explorable),
      steps: data.steps,
      drawable: Boolean(data.drawing),
      drawing: pressed.draw,
      outlining: Boolean(data.drawing?.outlining),
      single: this.tiles.length === 1,
      many: this.tiles.length > 12,
      clips: data.tiles.some(({ clip }) => clip),
      detailed: Object.keys(data.tiles[0].details).length > 0,
      loaded: pictures.size === this.tiles.length,
    });
    this.tiles.forEach((tile, index) => {
      tile.classList.toggle("left-out", this.leftOut.has(index));
      tile.ariaCurrent = index === this.current;
      tile.querySelector(".tick").checked = !this.leftOut.has(index);
      drawLabels(tile, data, index);
      drawThumbnail(tile, this.view(pictures.get(index)));
      const picture = pictures.get(index);
      drawTileRegions(tile, picture, this.view(picture).area, data.tiles[index].regions, this.drawing.all[index]);
      drawMeters(tile, this.probabilities, weights, index);
    });
    const { picture } = this;
    const clip = picture?.whole && !on.modelView && !on.grid ? data.tiles[this.current].clip : null;
    // The stage may hold a frame of the clip that is being put away, in place of its picture.
    if (this.player.clip && this.player.clip.address !== clip?.address) stage.forget();
    this.player.open(clip, picture?.frame, data.scores?.frames[this.current]);
    stage.show(this.view(picture)).then(() => this.drawOverlay());
    this.drawCaptions(picture);
    this.drawRegions();
    this.drawLegend();
    if (radial) drawDial(this.find(".dial svg"), data, weights, this.current);
  }

  drawCaptions(picture) {
    const { data, current, weights, probabilities } = this;
    const { name, file, details } = data.tiles[current];
    const values = [];
    if (this.leftOut.has(current)) values.push("Left out");
    else if (probabilities) values.push(`Probability ${percent(probabilities[current])}`);
    if (weights && !this.leftOut.has(current)) values.push(`Attention ${percent(weights[current])}`);
    const [title, place] = [imageTitle(data, current), `${current + 1} of ${this.tiles.length}`];
    this.find(".position").textContent = name ? `${title} (${place})` : title.replace(/\d+/, place);
    const facts = [...detailsInFull(details), file].filter(Boolean);
    const about = this.on.modelView ? "As the model sees it" : facts.join(" · ");
    Object.assign(this.find(".file"), { textContent: about, title: about });
    this.find(".values").textContent = values.join(" · ");
    this.find(".doubt").textContent = picture?.note ?? "";
    this.find(".message").textContent = picture ? picture.problem : "Loading…";
  }

  drawLegend() {
    const { weights, counted } = this;
    const { scores } = this.data;
    for (const part of [".legend", ".row-names", ".row-ends"]) this.find(part).hidden = !scores;
    if (!scores) return;
    drawRowEnd(this.find(".row-end.probability"), scores.probability, scores.choosable);
    drawRowEnd(this.find(".row-end.attention"), scores.attention, scores.choosable);
    setText(this.find(".row-names .first-detail"), Object.keys(this.data.tiles[0].details)[0] ?? "");
    this.find(".row-names .of-attention").hidden = this.find(".share").hidden = !weights;
    this.find(".share span").textContent = `equal share, 1/${counted}`;
    this.find("[data-action=tickAll]").hidden = !this.leftOut.size;
    const single = counted === 1 ? "A single image has no attention to show." : "";
    this.find(".summary").textContent = scores.summary || single;
    this.find(".note").textContent = `${scores.note} Values per image are not diagnoses.`;
  }

  drawRegions() {
    const { data, current, picture, player, drawing, stage } = this;
    const [{ area }, frame] = [this.view(picture), player.clip ? player.shown : picture?.frame];
    const [regions, outline] = [data.tiles[current].regions[frame], picture?.outlines[frame]];
    const isStill = !player.clip || (!player.playing && player.wanted === frame);
    drawing.open(regions && area && isStill ? { image: current, frame, area: picture.crop ?? area, proposed: regions.proposed } : null);
    const isDrawing = stage.tool === "draw";
    const [boxes, proposed] = [drawing.boxes ?? drawing.all[current][frame], isDrawing && drawing.proposed];
    const selected = isDrawing && (drawing.selected ?? proposed);
    drawRegions(drawing.overlay, area, {
      looked: !proposed && regions?.looked,
      outline,
      boxes: boxes?.map(boxPath).join(""),
      proposed: proposed && boxPath(proposed),
      handles: selected && cornersPath(selected),
    });
    this.drawRegionBar({ looked: regions?.looked, outline, boxes, proposed });
  }

  drawRegionBar({ looked, outline, boxes, proposed }) {
    const { data, drawing, on } = this;
    const everyFrame = data.tiles.flatMap((tile) => Object.values(tile.regions));
    const some = (kind) => everyFrame.some((frame) => frame[kind] !== null);
    const isDrawing = this.stage.tool === "draw";
    this.find(".regions").hidden = !(everyFrame.length || data.outlined) || !data.hasPixels;
    const keys = {
      looked: proposed ? "Proposed box" : some("looked") && (some("boxes") ? "What the model found" : "Where the model looked"),
      outline: data.outlined ? "The cohort's outline" : (boxes?.length || some("boxes")) && "Your box",
    };
    for (const [kind, text] of Object.entries(keys)) Object.assign(this.find(`.of-${kind}`), { textContent: text, hidden: !text });
    const finding = on.grid || !this.picture?.whole ? "" : isDrawing ? drawingHint(drawing) : findingInWords(looked, outline, boxes);
    setText(this.find(".finding"), finding);
    this.find(".finding").title = finding;
    const button = (action) => this.find(`[data-action=${action}]`);
    setText(button("regions"), on.regions ? "Hide outlines" : "Show outlines");
    setText(button("finish"), proposed ? "Accept the box" : "Done");
    button("regions").ariaPressed = null;
    button("regions").hidden = button("draw").hidden = isDrawing;
    button("undo").disabled = !drawing.history.length;
    button("remove").disabled = !drawing.selected;
    button("finish").disabled = this.usualTool === "draw" && !drawing.canFinish;
    Object.assign(button("noLesion"), { disabled: !drawing.place, ariaPressed: boxes?.length === 0 });
  }

  drawOverlay() {
    const { picture, player } = this;
    this.drawRegions();
    const [canvas, maps] = [this.find(".heat"), this.received("heat")];
    const map = this.on.heat && this.stage.source && picture?.crop && maps.get(this.current);
    canvas.hidden = !map || Boolean(player.clip && player.shown !== picture.frame);
    this.find(".heat-key .elsewhere").textContent = map && canvas.hidden ? `For frame ${picture.frame + 1} only` : "";
    this.find(".heat-key").dataset.ready = Boolean(map);
    this.find(".of-lesion").hidden = !Object.values(this.data.tiles[this.current].regions).some(({ looked }) => looked !== null);
    setText(this.find(".heat-note"), canvas.hidden ? "" : map.note);
    if (canvas.hidden) return;
    // One scale for the whole case, so that an image with weak evidence looks weak.
    const strongest = Math.max(1e-9, ...[...maps.values()].map(({ rows }) => Math.max(...rows.flat().map(Math.abs))));
    const { width, height } = this.stage.source;
    const [left, top, right, bottom] = this.on.modelView ? [0, 0, width, height] : picture.crop;
    canvas.style.opacity = this.find(".opacity").value;
    drawHeat(canvas, map.rows, strongest, {
      left: (100 * left) / width,
      top: (100 * top) / height,
      width: (100 * (right - left)) / width,
      height: (100 * (bottom - top)) / height,
    });
  }
}

export default function (component) {
  const element = component.parentElement.querySelector(".viewer");
  const viewer = (element.viewer ??= new Viewer(component.parentElement));
  viewer.update(component);
  return () => {
    viewer.close();
    delete element.viewer;
  };
}
