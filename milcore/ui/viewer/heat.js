// The open image's heat map over the stage, with its key.
class Heat {
  constructor(stage) {
    this.stage = stage;
    this.find = (selector) => stage.element.querySelector(selector);
    this.canvas = this.find(".heat");
    this.find(".opacity").oninput = ({ target }) => (this.canvas.style.opacity = target.value);
    this.canvas.style.opacity = this.find(".opacity").value;
  }

  // `maps` are the case's, by image. `frame` is the one on show, and `area` the part of it that the stage holds.
  draw(data, maps, { current, picture, frame, area }) {
    const { canvas } = this;
    const map = this.stage.source && picture?.crop && maps.get(current);
    const [one, other] = data.scores?.classes ?? [];
    canvas.hidden = !map || map.frame !== frame;
    this.find(".heat-key").hidden = Boolean(picture?.problem);
    this.find(".heat-key").dataset.ready = Boolean(map);
    this.find(".of-lesion").hidden = !Object.values(data.tiles[current].regions).some(({ looked }) => looked !== null);
    setText(this.find(".elsewhere"), map && canvas.hidden ? `For frame ${map.frame + 1} only` : "");
    setText(this.find(".lowers"), one ? `Favours ${other}` : "Lowers");
    setText(this.find(".raises"), one ?? "Raises");
    setText(this.find(".heat-note"), canvas.hidden ? "" : map.note);
    if (canvas.hidden) return;
    // One scale for the whole case, so that an image with weak evidence looks weak.
    this.paint(map.rows, Math.max(1e-9, ...[...maps.values()].map(({ rows }) => Math.max(...rows.flat().map(Math.abs)))));
    this.place(picture.crop, area);
  }

  // Red where a region raises the image's probability, blue where it lowers it.
  paint(rows, strongest) {
    Object.assign(this.canvas, { width: rows[0].length, height: rows.length });
    const heat = new ImageData(this.canvas.width, this.canvas.height);
    rows.flat().forEach((value, at) => {
      const colour = value > 0 ? [255, 84, 32] : [40, 140, 255];
      heat.data.set([...colour, (255 * Math.abs(value)) / strongest], 4 * at);
    });
    this.canvas.getContext("2d").putImageData(heat, 0, 0);
  }

  place([left, top, right, bottom], area) {
    const [width, height] = [area[2] - area[0], area[3] - area[1]];
    Object.assign(this.canvas.style, {
      left: `${(100 * (left - area[0])) / width}%`,
      top: `${(100 * (top - area[1])) / height}%`,
      width: `${(100 * (right - left)) / width}%`,
      height: `${(100 * (bottom - top)) / height}%`,
    });
  }
}

// Maps of other classes or boxes linger until the server has replaced them, and must not pass for these.
function heatMaps(data, boxes) {
  const isCurrent = (map) => JSON.stringify([map.classes, map.boxes]) === JSON.stringify([data.scores.classes, boxes[map.image][map.frame] ?? []]);
  return receivedFor(data, "heat", isCurrent);
}
