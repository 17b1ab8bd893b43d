// The filmstrip, which is also the grid of all images: each image over its probability and attention.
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

function detailsInFull(details) {
  return Object.entries(details).flatMap(([title, value]) => (value ? `${title}: ${value}` : []));
}

function makeTile(template, index) {
  const tile = template.content.firstElementChild.cloneNode(true);
  tile.dataset.index = index;
  return tile;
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
