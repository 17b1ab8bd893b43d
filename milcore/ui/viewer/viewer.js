// Holds what is open and switched on, and joins the viewer's parts to the user's actions and to the server.
const LONGEST_AHEAD_MS = 5000;

class Viewer {
  constructor(root) {
    this.element = root.querySelector(".viewer");
    this.find = (selector) => root.querySelector(selector);
    this.drawing = new Drawing(this.find(".sheet .overlay"), {
      onMove: () => this.drawRegions(),
      onEdit: (edit) => (this.setStateValue("drawn", { case: this.data.case, ...edit }), this.drawSoon()),
    });
    this.stage = new Stage(this.find(".stage"), this.find(".readout"), this.drawing);
    this.player = new Player(this.find(".player"), this.stage, () => this.drawOverlays());
    this.heat = new Heat(this.stage);
    this.regions = new Regions(this.find(".regions"), this.drawing);
    this.filmstrip = new Filmstrip(this.find(".strip"), this.find("template"));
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
    this.stage.element.onclick = () => this.isDrawing && this.seekScoredFrame();
  }

  close() {
    this.listening.abort();
    clearTimeout(this.giveUp);
    cancelAnimationFrame(this.redraw);
    this.stage.observer.disconnect();
    this.player.open(null);
  }

  update({ data, setStateValue, setTriggerValue }) {
    const isNew = data.case !== this.data?.case;
    Object.assign(this, { data, setStateValue, setTriggerValue });
    if (isNew) {
      this.ahead = null;
      this.on.heat = Boolean(data.heat);
      this.firstFrame = data.firstFrame;
      this.filmstrip.open(data);
      this.stage.reset();
      if (data.drawing?.outlining) this.stage.forget();
      if (data.drawing?.outlining || this.isDrawing) this.useTool(this.usualTool);
    }
    this.drawing.update(data, isNew);
    // The server's ticks hold, unless it has yet to hear of the latest one made here.
    if (isNew || data.edit >= this.edit) Object.assign(this, { leftOut: new Set(data.leftOut), edit: data.edit });
    this.element.style.height = data.height ? `${data.height}px` : "";
    if (isNew) this.select(data.first);
    else this.draw();
  }

  get picture() {
    return receivedFor(this.data, "picture").get(this.current);
  }

  // The frame on the stage, by its place in its file, and the part of it that shows.
  get onStage() {
    const { current, picture, player } = this;
    return { current, picture, frame: player.clip ? player.shown : picture?.frame, area: this.view(picture).area };
  }

  get isDrawing() {
    return this.stage.tool === "draw";
  }

  get usualTool() {
    return this.data.drawing?.outlining ? "draw" : "pan";
  }

  // The focus goes to the stage, or Enter would press whichever button was clicked last.
  useTool(tool) {
    this.stage.tool = tool;
    if (tool === "draw") this.stage.element.focus({ preventScroll: true });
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
    this.current = clamp(index, 0, this.data.tiles.length - 1);
    const maps = heatMaps(this.data, this.drawing.all);
    if (this.on.heat && maps.size && !maps.has(this.current)) this.reportHeat();
    this.draw();
    this.filmstrip.reveal(this.current);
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
    const action = actionOfKey(event, { hasClip: Boolean(this.player.clip), isDrawing: this.isDrawing, isGrid: this.on.grid, isAhead: Boolean(this.ahead) });
    if (!action) return;
    event.preventDefault();
    if (action === "nudge") this.stage.nudge(...ARROWS[event.key]);
    else this.act(action);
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
      grid: () => ((on.grid = !on.grid && data.tiles.length > 1), this.select(this.current)),
      zoomIn: () => stage.zoomBy(1.4),
      zoomOut: () => stage.zoomBy(1 / 1.4),
      window: () => this.useTool(stage.tool === "window" ? this.usualTool : "window"),
      invert: () => ((stage.inverted = !stage.inverted), stage.paint()),
      reset: () => (stage.tool === "window" && this.useTool(this.usualTool), stage.reset()),
      modelView: () => (on.modelView = Boolean(data.explorable) && !on.modelView),
      heat: () => data.explorable && data.hasPixels && this.toggleHeat(),
      untick: () => this.toggle(this.current),
      tickAll: () => (this.leftOut.clear(), this.reportTicks()),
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
    if (!this.leftOut.delete(index) && this.leftOut.size < this.data.tiles.length - 1) this.leftOut.add(index);
    this.reportTicks();
    this.draw();
  }

  reportTicks() {
    this.setStateValue("left_out", { case: this.data.case, images: [...this.leftOut], edit: ++this.edit });
  }

  toggleDrawing() {
    this.useTool(this.isDrawing ? this.usualTool : "draw");
    if (this.isDrawing) this.seekScoredFrame();
  }

  // The model sees only some of a clip's frames, so only those take a box.
  seekScoredFrame() {
    const { player } = this;
    if (!player.clip || this.drawing.place) return;
    const frames = Object.keys(this.data.tiles[this.current].regions).map(Number);
    player.seek(frames.sort((one, other) => Math.abs(one - player.shown) - Math.abs(other - player.shown))[0]);
  }

  // A link may name a frame, which can be sought once the clip's picture has come.
  seekFirstFrame() {
    const { player, firstFrame } = this;
    if (firstFrame === null || !player.clip || !this.stage.source || this.current !== this.data.first) return;
    this.firstFrame = null;
    player.seek(Math.min(firstFrame, player.clip.count - 1));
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
    cancelAnimationFrame(this.redraw);
    this.redraw = requestAnimationFrame(() => this.draw());
  }

  draw() {
    const { data, on, stage, player, current, leftOut, picture } = this;
    this.element.getRootNode().host.toggleAttribute("data-ahead", Boolean(this.ahead));
    if (this.ahead) return void stage.show(this.view(this.ahead));
    const pictures = receivedFor(data, "picture");
    // Readers get no dial: it would be an aid that their unaided reading lacked.
    const radial = Boolean(data.explorable) && data.tiles.filter(({ angle }) => angle !== null).length > 1;
    this.drawState({ radial, loaded: pictures.size === data.tiles.length });
    this.filmstrip.draw(data, { current, leftOut, pictures, view: (own) => this.view(own), boxes: this.drawing.all });
    const clip = picture?.whole && !on.modelView && !on.grid ? data.tiles[current].clip : null;
    // The stage may hold a frame of the clip that is being put away, in place of its picture.
    if (player.clip && player.clip.address !== clip?.address) stage.forget();
    player.open(clip, picture?.frame, data.scores?.frames[current]);
    stage.show(this.view(picture)).then(() => (this.seekFirstFrame(), this.drawOverlays()));
    this.drawCaptions();
    this.drawRegions();
    if (radial) drawDial(this.find(".dial svg"), data, current);
  }

  // The style sheets show and hide by these.
  drawState(others) {
    const { data, on, stage } = this;
    const state = { ...on, invert: stage.inverted, window: stage.tool === "window" };
    for (const button of this.element.querySelectorAll(".toolbar button")) button.ariaPressed = state[button.dataset.action] ?? null;
    Object.assign(this.element.dataset, state, others, {
      grid: on.grid || !data.hasPixels,
      pixels: data.hasPixels,
      explorable: Boolean(data.explorable),
      steps: data.steps,
      drawable: Boolean(data.drawing),
      drawing: this.isDrawing,
      outlining: Boolean(data.drawing?.outlining),
      single: data.tiles.length === 1,
      many: data.tiles.length > 12,
      clips: data.tiles.some(({ clip }) => clip),
      detailed: Object.keys(data.tiles[0].details).length > 0,
    });
  }

  drawCaptions() {
    const { data, current, picture } = this;
    const { name, file, details } = data.tiles[current];
    const [title, place] = [imageTitle(data, current), `${current + 1} of ${data.tiles.length}`];
    this.find(".position").textContent = name ? `${title} (${place})` : title.replace(/\d+/, place);
    const facts = [...detailsInFull(details), file].filter(Boolean);
    const about = this.on.modelView ? "As the model sees it" : facts.join(" · ");
    Object.assign(this.find(".file"), { textContent: about, title: about });
    this.find(".values").textContent = this.leftOut.has(current) ? "Left out" : valuesInWords(data, current);
    this.find(".doubt").textContent = picture?.note ?? "";
    this.find(".message").textContent = picture ? picture.problem : "Loading…";
  }

  drawRegions() {
    const { data, on, player, onStage, isDrawing } = this;
    const { current, picture, frame, area } = onStage;
    const regions = data.tiles[current].regions[frame];
    const isStill = !player.clip || (!player.playing && player.wanted === frame);
    this.drawing.open(regions && area && isStill ? { image: current, frame, area: picture.crop ?? area, proposed: regions.proposed } : null);
    this.regions.draw(data, onStage, { isDrawing, isVisible: on.regions, isGrid: on.grid });
  }

  drawOverlays() {
    this.drawRegions();
    this.heat.draw(this.data, this.on.heat ? heatMaps(this.data, this.drawing.all) : new Map(), this.onStage);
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
