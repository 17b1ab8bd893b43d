const choiceAt = (element) => element?.closest("[data-choice]")?.dataset.choice;

export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".case");
  const choose = (choice) => choice && setTriggerValue("choice", choice);

  // A redraw between the press and the release replaces the pressed element, and the browser then sends no
  // click to it. So the mouse is followed by its choice, and only the keyboard by its click.
  root.onpointerdown = (event) => {
    root.pressed = event.button === 0 && choiceAt(event.target);
  };
  root.onpointerup = ({ clientX, clientY }) => {
    if (root.pressed === choiceAt(document.elementFromPoint(clientX, clientY))) choose(root.pressed);
    root.pressed = null;
  };
  root.onclick = (event) => {
    if (event.detail === 0) choose(choiceAt(event.target));
  };

  if (root.shown === data.html) return;
  const focused = [...root.querySelectorAll("button")].indexOf(document.activeElement);
  const unfolded = root.querySelector("details")?.open;
  root.innerHTML = root.shown = data.html;
  root.querySelector("details")?.toggleAttribute("open", Boolean(unfolded));
  root.querySelectorAll("button")[focused]?.focus({ preventScroll: true });
  // In a list that scrolls, show the open case, else the top.
  const current = root.querySelector('[aria-current="true"]');
  root.scrollTop = current && !root.opened ? current.offsetTop - root.clientHeight / 2 : 0;
  root.opened = true;
}
