// The pictures and heat maps that have arrived. Each component is a module of its own, so they live on the window.
const received = (window.milcoreReceived ??= new Map());
const RECEIVED_EVENT = "milcore-received";

// One case's, by image.
function receivedFor(data, kind, isWanted = () => true) {
  const own = [...received.values()].filter((message) => message.viewer === data.key && message.case === data.case && message.kind === kind);
  return new Map(own.filter(isWanted).map((message) => [message.image, message]));
}
