// Elements, numbers and the tooltip.

/** Strings among `children` become text nodes, so that nothing from a trace is ever markup. */
function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else if (value != null) made.setAttribute(name, value);
  }
  made.append(...children.flat().filter((child) => child != null && child !== false));
  return made;
}

/** The attributes of something that is not a button, and acts as one. */
function pressable(act) {
  return { tabindex: 0, onclick: act, onkeydown: (event) => event.key === "Enter" && act() };
}

/** Buttons of which one is pressed. `choose` gets its index, and is called for the first at once. */
function tabs(labels, choose) {
  const press = (chosen) => {
    buttons.forEach((button, index) => button.setAttribute("aria-pressed", index === chosen));
    choose(chosen);
  };
  const buttons = labels.map((label, at) => element("button", { onclick: () => press(at) }, label));
  press(0);
  return buttons;
}

const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
const whole = (number) => Math.round(number).toLocaleString("en");

/** Three digits, and the first of `units` that leaves less than 1000 of them. */
function scaled(number, units) {
  let step = 0;
  for (; number >= 999.5 && step < units.length - 1; step++) number /= 1000;
  const isWhole = number >= 999.5 || (step === 0 && Number.isInteger(number));
  return (isWhole ? whole(number) : number.toPrecision(3)) + units[step];
}

const brief = (number) => scaled(number, ["", "k", "M", "G", "T"]);

function duration(length, isTicks) {
  return isTicks ? `${brief(length)} ticks` : scaled(length, [" ns", " µs", " ms", " s"]);
}

function showTip(event, lines) {
  const tip = document.getElementById("tip");
  tip.hidden = !lines;
  if (!lines) return;
  tip.textContent = lines.filter(Boolean).join("\n");
  const below = event.clientY + 18;
  const fits = below + tip.offsetHeight < innerHeight;
  tip.style.left = `${clamp(event.clientX + 14, 0, innerWidth - 480)}px`;
  tip.style.top = `${fits ? below : event.clientY - tip.offsetHeight - 10}px`;
}

/** The attributes of something that explains itself when it is pointed at. */
function tipped(lines) {
  return { onpointermove: (event) => showTip(event, lines(event)), onpointerleave: showTip };
}

