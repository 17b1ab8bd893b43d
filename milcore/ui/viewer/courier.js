// Unpacks one parcel: a line of JSON, then the whole image and the model's view as PNGs.
export default function ({ data, parentElement: key }) {
  const end = data.indexOf(10);
  const parcel = JSON.parse(new TextDecoder().decode(data.subarray(0, end)));
  const held = parcels.get(key);
  const same = held && ["case", "index", "problem"].every((field) => held[field] === parcel[field]);
  if (!same) {
    discard(key);
    const split = end + 1 + (parcel.wholeBytes ?? 0);
    parcel.whole = address(data.subarray(end + 1, split));
    parcel.modelView = address(data.subarray(split));
    parcels.set(key, parcel);
    window.dispatchEvent(new Event(PARCEL_EVENT));
  }
  return () => discard(key);
}

function address(png) {
  return png.length ? URL.createObjectURL(new Blob([png], { type: "image/png" })) : null;
}

function discard(key) {
  const { whole, modelView } = parcels.get(key) ?? {};
  for (const url of [whole, modelView]) if (url) URL.revokeObjectURL(url);
  parcels.delete(key);
}
