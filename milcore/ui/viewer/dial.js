// A radial bag seen from the front: one line for each meridian, anticlockwise from the horizontal.
const CORNEA = 70;

function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function drawDial(svg, data, current) {
  const weights = attentionWeights(data);
  const rings = [CORNEA, 24].map((r) => shape("circle", { r, class: "ring" }));
  const meridians = data.tiles.flatMap(({ angle }, index) =>
    angle === null ? [] : [meridian(angle, index, data.scores.probability.values[index], weights)],
  );
  const chosen = meridians.find((group) => Number(group.dataset.index) === current);
  chosen?.classList.add("current");
  const drawing = shape("g", {}, ...rings, ...meridians);
  if (!drawing.isEqualNode(svg.firstChild)) svg.replaceChildren(drawing);
}

function meridian(angle, index, probability, weights) {
  const radians = (angle * Math.PI) / 180;
  const at = (radius) => [radius * Math.cos(radians), -radius * Math.sin(radians)];
  const line = (attributes) => {
    const [x, y] = at(CORNEA);
    return shape("line", { x1: -x, y1: -y, x2: x, y2: y, ...attributes });
  };
  const label = (radius, lines) => {
    const [x, y] = at(radius);
    const top = y - 6.5 * (lines.length - 1);
    return lines.map(([text, name], row) => shape("text", { x, y: top + 13 * row, class: name }, text));
  };
  const weight = weights?.[index] ?? null;
  const width = weight === null ? 2 : 1 + (14 * weight) / attentionScale(weights).full;
  const values = [[percent(probability), "of-probability"]];
  if (weights) values.push([percent(weight), "of-attention"]);
  return shape(
    "g",
    { class: probability === null ? "meridian left-out" : "meridian", "data-index": index },
    line({ class: "reach" }),
    line({ class: "scan", "stroke-width": width, style: `--share: ${100 * (probability ?? 0)}%` }),
    ...label(CORNEA + 22, values),
    ...label(-CORNEA - 18, [[`${Math.round(angle)}°`, "of-angle"]]),
  );
}
