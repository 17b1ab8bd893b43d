// The boxes that the user draws on one case, by image and frame.
// A frame's are null until it is outlined, and an empty list says "no lesion here".
const REACH = { mouse: 8, pen: 12, touch: 20 }; // How near an edge a press grabs it, in screen pixels.
const SHORTEST_DRAG = 5;

class Drawing {
  constructor(overlay, { onMove, onEdit }) {
    Object.assign(this, { overlay, onMove, onEdit, edit: 0 });
  }

  // The server's boxes hold, unless it has yet to hear of the latest edit made here.
  update({ tiles, drawing }, isNew) {
    if (isNew) Object.assign(this, { history: [], gesture: null, place: null });
    if (!isNew && drawing?.edit < this.edit) return;
    const boxesByFrame = ({ regions }) => Object.fromEntries(Object.entries(regions).map(([frame, { boxes }]) => [frame, boxes]));
    Object.assign(this, { all: tiles.map(boxesByFrame), edit: Math.max(this.edit, drawing?.edit ?? 0) });
  }

  // `place` is the frame on show, { image, frame, area, proposed }, or null if it cannot be drawn on.
  open(place) {
    if (place?.image !== this.place?.image || place?.frame !== this.place?.frame) this.gesture = this.chosen = null;
    this.place = place;
  }

  get saved() {
    return this.place && this.all[this.place.image][this.place.frame];
  }

  get boxes() {
    return this.gesture?.boxes ?? this.saved;
  }

  get proposed() {
    return this.boxes ? null : this.place?.proposed;
  }

  // The box that Delete removes: the one last touched, or else the newest.
  get selected() {
    return this.boxes?.[this.chosen] ?? this.boxes?.at(-1);
  }

  get canFinish() {
    return Boolean(this.proposed || (this.place && Object.values(this.all[this.place.image]).some(Boolean)));
  }

  set(boxes, { done = false } = {}) {
    if (!this.place) return;
    const { image, frame } = this.place;
    if (JSON.stringify(boxes) !== JSON.stringify(this.saved)) this.history.push({ image, frame, boxes: this.saved });
    this.all[image][frame] = boxes;
    this.report(done);
  }

  report(done) {
    this.onEdit({ images: structuredClone(this.all), edit: ++this.edit, done });
  }

  finish() {
    if (this.canFinish) this.set(this.proposed ? [this.proposed] : this.saved, { done: true });
  }

  remove() {
    const others = this.saved?.filter((box) => box !== this.selected);
    if (others) this.set(others.length ? others : null);
  }

  // Returns the image and frame that changed.
  undo() {
    const last = this.history.pop();
    if (!last) return null;
    this.all[last.image][last.frame] = last.boxes;
    this.report(false);
    return last;
  }

  // What a press would take hold of: the edges near it, or all four of the smallest box round it.
  grip({ clientX, clientY, pointerType }, boxes) {
    const matrix = this.overlay.getScreenCTM();
    const grips = boxes.flatMap((box, index) => {
      const [start, end] = [new DOMPoint(box[0], box[1]), new DOMPoint(box[2], box[3])].map((corner) => corner.matrixTransform(matrix));
      const depths = [clientX - start.x, clientY - start.y, end.x - clientX, end.y - clientY];
      const [reach, sizes] = [REACH[pointerType] ?? REACH.mouse, [end.x - start.x, end.y - start.y]];
      if (depths.some((depth) => depth < -reach)) return [];
      // The middle third of a small box still moves it.
      const edges = [0, 1, 2, 3].filter((edge) => depths[edge] < Math.min(reach, sizes[edge % 2] / 3));
      return { index, edges: edges.length ? edges : [0, 1, 2, 3], size: sizes[0] * sizes[1] };
    });
    return grips.sort((one, other) => one.size - other.size)[0];
  }

  get adjustable() {
    return this.saved ?? (this.place?.proposed ? [this.place.proposed] : []);
  }

  cursor(event) {
    const edges = this.grip(event, this.adjustable)?.edges.join("");
    const cursors = { 0: "ew", 2: "ew", 1: "ns", 3: "ns", "01": "nwse", 23: "nwse", 12: "nesw", "03": "nesw" };
    return edges ? (cursors[edges] ? `${cursors[edges]}-resize` : "move") : "";
  }

  point({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(this.overlay.getScreenCTM().inverse());
    return [x, y];
  }

  press(event) {
    const [from, grip] = [this.point(event), this.grip(event, this.adjustable)];
    const before = grip ? this.adjustable : [...(this.saved ?? []), [...from, ...from]];
    const { index, edges } = grip ?? { index: before.length - 1, edges: [2, 3] };
    Object.assign(this, { gesture: { event, from, before, edges }, chosen: index });
    this.onMove();
  }

  drag(event) {
    const { gesture, chosen } = this;
    const { area } = this.place;
    if (!gesture.boxes && Math.hypot(event.clientX - gesture.event.clientX, event.clientY - gesture.event.clientY) < SHORTEST_DRAG) return;
    const box = gesture.before[chosen];
    let shift = this.point(event).map((value, axis) => value - gesture.from[axis]);
    // A box that is moved keeps its size at the picture's edge.
    if (gesture.edges.length === 4) shift = shift.map((by, axis) => clamp(by, area[axis] - box[axis], area[axis + 2] - box[axis + 2]));
    const [x1, y1, x2, y2] = box.map((value, edge) => {
      const moved = gesture.edges.includes(edge) ? value + shift[edge % 2] : value;
      return Math.round(clamp(moved, area[edge % 2], area[(edge % 2) + 2]));
    });
    gesture.boxes = gesture.before.with(chosen, [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)]);
    this.onMove();
  }

  // A gesture that is broken off, or that leaves a box with no area, changes nothing.
  release({ keep }) {
    const boxes = this.gesture?.boxes;
    this.gesture = null;
    if (keep && boxes?.every(([left, top, right, bottom]) => left < right && top < bottom)) this.set(boxes);
    this.onMove();
  }
}
