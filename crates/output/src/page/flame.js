// The flame graph, with callers above their callees.

class FlameGraph {
  static ROW = 20;
  /** For each origin of a frame: its name, its first hue, and how many it has. */
  static ORIGINS = { t: ["task", 205, 15], u: ["user", 130, 45], k: ["kernel", 18, 26], x: ["no symbol", 220, 0] };

  constructor(section, profiles) {
    const title = element("h2", {}, "Flame graph");
    if (profiles.length === 0) {
      const advice = "The selection has no samples, stack events or call graphs.";
      section.append(element("div", { class: "bar" }, title, element("span", { class: "faint" }, advice)));
      return;
    }
    const frameAt = (event) => this.drawn.get(event.target);
    this.box = element("div", {
      class: "frames",
      onclick: (event) => this.draw(frameAt(event) ?? this.focus),
      ...tipped((event) => frameAt(event) && this.describe(frameAt(event))),
    });
    this.note = element("span", { class: "rest" });
    this.matched = element("span", { class: "rest faint small" });
    const oninput = () => this.draw(this.focus);
    this.search = element("input", { type: "search", placeholder: "Find a function", "aria-label": "Find a function", oninput });
    const key = ([origin, [name]]) => {
      const { hue, colour } = FlameGraph.colour({ origin, name: "" });
      return element("span", {}, element("i", { style: `background: hsl(${hue} ${colour} var(--light))` }), name);
    };
    const bar = element("div", { class: "bar" }, title, this.matched, this.search);
    section.append(bar, this.box, element("div", { class: "bar legend" }, Object.entries(FlameGraph.ORIGINS).map(key), this.note));
    title.after(...tabs(profiles.map(({ name }) => name), (index) => this.load(profiles[index])));
    new ResizeObserver(() => this.width !== this.box.clientWidth && this.draw(this.focus)).observe(section);
  }

  /** A name has the same colour wherever it is. */
  static colour({ origin, name }) {
    const [, first, count] = FlameGraph.ORIGINS[origin];
    const digest = [...name].reduce((all, letter) => (all * 31 + letter.codePointAt(0)) % 997, 0);
    return { hue: first + (count && digest % count), colour: { x: "8%", u: "48%" }[origin] ?? "82%" };
  }

  load(profile) {
    this.profile = profile;
    const root = { name: "all", origin: "x", depth: 0, start: 0, total: profile.total, inside: 0 };
    const path = [root];
    const callee = ([depth, name, origin, total]) => {
      const caller = path[depth];
      const start = caller.start + caller.inside;
      caller.inside += total;
      return (path[depth + 1] = { name: profile.names[name], origin, depth: depth + 1, start, total, inside: 0, caller });
    };
    this.frames = [root, ...profile.frames.map(callee)];
    this.note.textContent = `${profile.subject}. ${profile.shortfall ?? ""} Click a frame to zoom`;
    this.draw(root);
  }

  amount(weight) {
    const { unit, total } = this.profile;
    return `${unit === "ns" ? duration(weight) : `${whole(weight)} ${unit}`}, ${((100 * weight) / total).toFixed(2)}%`;
  }

  describe({ name, total, inside }) {
    return [name, `Total ${this.amount(total)}`, `Self ${this.amount(total - inside)}`];
  }

  draw(focus) {
    const sought = this.search.value.toLowerCase();
    const callers = new Set();
    for (let frame = focus.caller; frame; frame = frame.caller) callers.add(frame);
    Object.assign(this, { focus, width: this.box.clientWidth, drawn: new Map() });
    let [deepest, matched] = [0, 0];
    for (const frame of this.frames) {
      const isMatch = sought !== "" && frame.caller != null && frame.name.toLowerCase().includes(sought);
      if (isMatch && !frame.caller.isInMatch) matched += frame.total;
      frame.isInMatch = isMatch || frame.caller?.isInMatch;
      frame.isInFocus = frame === focus || frame.caller?.isInFocus;
      const isCaller = callers.has(frame);
      const [left, share] = isCaller ? [0, 1] : [(frame.start - focus.start) / focus.total, frame.total / focus.total];
      if (!isCaller && !(frame.isInFocus && share * this.width >= 1)) continue;
      const { hue, colour } = FlameGraph.colour(frame);
      const place = `left: ${100 * left}%; width: ${100 * share}%; top: ${frame.depth * FlameGraph.ROW}px`;
      const attributes = { class: isMatch ? "match" : isCaller ? "caller" : null, style: `${place}; --hue: ${hue}; --colour: ${colour}` };
      this.drawn.set(element("div", attributes, share * this.width > 24 && frame.name), frame);
      deepest = Math.max(deepest, frame.depth);
    }
    this.box.style.height = `${(deepest + 1) * FlameGraph.ROW}px`;
    this.box.replaceChildren(...this.drawn.keys());
    this.matched.textContent = sought && `Found: ${this.amount(matched)}`;
  }
}

