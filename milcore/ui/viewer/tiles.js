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

function imageTitle({ angles }, index) {
  return `Image ${index + 1}` + (angles[index] === null ? "" : ` · ${Math.round(angles[index])}°`);
}

function makeTile(template, data, index) {
  const tile = template.content.firstElementChild.cloneNode(true);
  const title = imageTitle(data, index);
  tile.dataset.index = index;
  tile.querySelector(".number").textContent = title.replace("Image ", "");
  tile.querySelector(".name").textContent = tile.title = data.names[index];
  tile.querySelector(".open").ariaLabel = `Show ${title.toLowerCase()}`;
  tile.querySelector(".tick").ariaLabel = `Count image ${index + 1}`;
  return tile;
}

function drawMeters(tile, probability, weights, index) {
  const meters = [];
  if (probability !== undefined) meters.push(meter("Probability", probability, 1));
  if (weights) {
    const { equal, full } = attentionScale(weights);
    meters.push(meter("Attention", weights[index], full, equal));
  }
  tile.querySelector(".meters").replaceChildren(...meters);
}

function meter(name, value, full, mark) {
  const part = (tag, className, textContent = "") =>
    Object.assign(document.createElement(tag), { className, textContent });
  const [row, track, fill] = [part("div", `meter ${name.toLowerCase()}`), part("span", "track"), part("i", "fill")];
  fill.style.width = `${(100 * value) / full}%`;
  track.append(fill);
  if (mark) {
    track.append(part("i", "equal-share"));
    track.lastChild.style.left = `${(100 * mark) / full}%`;
  }
  row.append(part("span", "label", name), track, part("b", "value", percent(value)));
  return row;
}

function drawThumbnail(tile, url, problem) {
  const image = tile.querySelector("img");
  if (url && image.src !== url) image.src = url;
  image.hidden = !url;
  tile.querySelector(".problem").textContent = problem ? "No image" : "";
}
