// The filmstrip, which is also the grid of all images: each image over its probability and attention.
class Filmstrip {
  constructor(element, template) {
    this.template = template;
    this.find = (selector) => element.querySelector(selector);
  }

  open(data) {
    this.tiles = data.tiles.map(() => this.template.content.firstElementChild.cloneNode(true));
    this.tiles.forEach((tile, index) => (tile.dataset.index = index));
    this.find(".tiles").replaceChildren(...this.tiles);
  }

  // `view` gives the part of a picture that is on show.
  draw(data, { current, leftOut, pictures, view, boxes }) {
    const weights = attentionWeights(data);
    this.tiles.forEach((tile, index) => {
      const picture = pictures.get(index);
      tile.classList.toggle("left-out", leftOut.has(index));
      tile.ariaCurrent = index === current;
      tile.querySelector(".tick").checked = !leftOut.has(index);
      drawLabels(tile, data, index);
      drawThumbnail(tile, view(picture));
      drawTileRegions(tile, picture, view(picture).area, data.tiles[index].regions, boxes[index]);
      drawMeters(tile, data.scores?.probability.values, weights, index);
    });
    this.drawLegend(data, leftOut);
  }

  drawLegend(data, leftOut) {
    const { scores } = data;
    for (const part of [".legend", ".row-names", ".row-ends"]) this.find(part).hidden = !scores;
    if (!scores) return;
    const [counted, [explained]] = [countedImages(data), scores.classes];
    drawRowEnd(this.find(".row-end.probability"), scores.probability, scores.choosable);
    drawRowEnd(this.find(".row-end.attention"), scores.attention, scores.choosable);
    setText(this.find(".row-names .first-detail"), Object.keys(data.tiles[0].details)[0] ?? "");
    this.find(".row-names .of-attention").hidden = this.find(".share").hidden = !attentionWeights(data);
    this.find(".share span").textContent = `equal share, 1/${counted}`;
    this.find("[data-action=tickAll]").hidden = !leftOut.size;
    this.find(".summary").textContent = scores.summary || (counted === 1 ? "A single image has no attention to show." : "");
    const notes = [explained && `Probabilities and risks here are of ${explained}.`, scores.note, "Values per image are not diagnoses."];
    this.find(".note").textContent = notes.filter(Boolean).join(" ");
  }

  // Not scrollIntoView, which would move the whole page too.
  reveal(index) {
    const [strip, tile] = [this.find(".tiles"), this.tiles[index]];
    strip.scrollTo({
      left: clamp(strip.scrollLeft, tile.offsetLeft + tile.offsetWidth + 40 - strip.clientWidth, tile.offsetLeft - 40),
      top: clamp(strip.scrollTop, tile.offsetTop + tile.offsetHeight + 8 - strip.clientHeight, tile.offsetTop - 8),
    });
  }
}

function countedImages({ scores }) {
  return scores?.probability.values.filter((value) => value !== null).length ?? 0;
}

function attentionWeights(data) {
  return countedImages(data) > 1 ? data.scores.attention?.values : undefined;
}

function percent(share) {
  if (share === null) return "–";
  return share < 0.005 ? "<1%" : share >= 0.995 ? ">99%" : `${Math.round(share * 100)}%`;
}

// A full bar is four equal shares, so that nearly uniform attention looks uniform in a bag of any size.
function attentionScale(weights) {
  const counted = weights.filter((weight) => weight !== null);
  const equal = 1 / counted.length;
  return { equal, full: Math.max(Math.min(1, 4 * equal), ...counted) };
}

function imageTitle({ tiles }, index) {
  const { name, angle } = tiles[index];
  const degrees = angle === null ? "" : `${Math.round(angle)}°`;
  return [...new Set([name || `Image ${index + 1}`, degrees])].filter(Boolean).join(" · ");
}

function valuesInWords(data, index) {
  if (!data.scores) return "";
  const [weights, [explained]] = [attentionWeights(data), data.scores.classes];
  const probability = `Probability${explained ? ` of ${explained}` : ""} ${percent(data.scores.probability.values[index])}`;
  return weights ? `${probability} · Attention ${percent(weights[index])}` : probability;
}

function detailsInFull(details) {
  return Object.entries(details).flatMap(([title, value]) => (value ? `${title}: ${value}` : []));
}

function drawLabels(tile, data, index) {
  const { name, file, details, flagged, unfamiliar, clip } = data.tiles[index];
  const title = imageTitle(data, index);
  setText(tile.querySelector(".number"), title.replace(/^Image /, ""));
  setText(tile.querySelector(".name"), file);
  setText(tile.querySelector(".first-detail"), Object.values(details)[0] ?? "");
  setText(tile.querySelector(".details"), detailsInFull(details).join("\n"));
  tile.title = [file, ...detailsInFull(details)].filter(Boolean).join("\n");
  tile.querySelector(".open").ariaLabel = `Show ${title.replace(/^Image/, "image")}`;
  tile.querySelector(".tick").ariaLabel = `Count ${name || `image ${index + 1}`}`;
  tile.querySelector(".is-clip").hidden = !clip;
  tile.querySelector(".flag").hidden = !flagged;
  tile.querySelector(".odd").hidden = !unfamiliar;
}

// A browser drops a click whose target is replaced between press and release. So the viewer changes its
// elements in place, and leaves equal text alone.
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function drawMeters(tile, probabilities, weights, index) {
  const { equal, full } = attentionScale(weights ?? []);
  drawMeter(tile.querySelector(".meter.probability"), probabilities?.[index], 1);
  drawMeter(tile.querySelector(".meter.attention"), weights?.[index], full);
  tile.querySelector(".equal-share").style.left = `${(100 * equal) / full}%`;
}

function drawMeter(meter, value, full) {
  meter.hidden = value === undefined;
  if (meter.hidden) return;
  meter.querySelector(".fill").style.width = `${(100 * value) / full}%`;
  setText(meter.querySelector(".value"), percent(value));
}

// A row ends in the risk that its method makes of the row's values.
function drawRowEnd(button, row, choosable) {
  button.hidden = !row?.method;
  if (button.hidden) return;
  button.disabled = !choosable;
  button.dataset.method = row.method;
  button.ariaPressed = row.is_lead;
  button.title = choosable && !row.is_lead ? `Follow ${row.title} on this page` : `The risk from ${row.title}`;
  button.style.setProperty("--method", row.colour || "transparent");
  setText(button.querySelector(".number"), row.risk);
  setText(button.querySelector(".method"), row.title);
}

function drawThumbnail(tile, { url, aspect, problem }) {
  const image = tile.querySelector("img");
  image.onload = () => image.style.setProperty("--shape", image.naturalWidth / (image.naturalHeight * aspect));
  if (url && image.src !== url) image.src = url;
  image.hidden = !url;
  const withheld = /not the image that was scored/i.test(problem);
  setText(tile.querySelector(".problem"), withheld ? "Not the image that was scored" : problem ? "No image" : "");
}
