// The heat map of event rates, with each CPU's coverage and gaps, on one axis that zooms.

class Timeline {
  /** The width of a cell, and heights, in pixels. */
  static CELL = 3;
  static AXIS = 22;
  static CHART = 64;

  constructor(section, data) {
    this.data = data;
    this.section = section;
    this.length = Math.max(data.length, 1);
    this.view = [0, this.length];
    this.hasLoss = data.lanes.some((lane) => lane.loss);
    this.margin = this.hasLoss ? 108 : 54;
    this.layOut();
    this.canvas = element("canvas", {
      role: "img",
      "aria-label": "Events over time, by CPU and by type, with gaps",
      onpointerdown: (event) => this.press(event),
      onpointermove: (event) => this.move(event),
      onpointerup: (event) => this.release(event),
      onpointercancel: () => (this.drag = null),
      onpointerleave: showTip,
      ondblclick: () => this.zoom(0, this.length),
    });
    this.canvas.timeline = this;
    this.canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    this.flags = element("code", { id: "range" });
    this.scale = [element("span"), element("span")];
    const button = (label, onclick) => element("button", { onclick }, label);
    const visit = (label, times) => button(label, () => this.show(times));
    const key = (name, label) => element("span", {}, element("i", { class: name }), label);
    this.reset = button("Show all", () => this.zoom(0, this.length));
    section.append(
      element("div", { class: "bar" },
        element("h2", {}, "Events over time"),
        button("Zoom in", () => this.magnify(0.5, 0.5)),
        button("Zoom out", () => this.magnify(2, 0.5)),
        this.reset,
        data.floods.map((times, at) => visit(data.floods.length > 1 ? `Flood ${at + 1}` : "Flood", times)),
        this.isUneven() && button("Common time", () => this.zoom(...data.common)),
        element("span", { class: "rest" }, this.flags)),
      this.canvas,
      element("div", { class: "bar legend" },
        element("span", {}, this.scale[0], element("i", { class: "heat" }), this.scale[1]),
        key("gap", "events missing"),
        key("uncovered", "not covered"),
        data.floods.length > 0 && key("flood", "flood"),
        this.isUneven() && key("common", "covered by all"),
        element("span", { class: "rest" }, "Drag or Ctrl+wheel to zoom, Shift+wheel to pan")));
    new ResizeObserver(() => this.draw()).observe(section);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
    this.draw();
  }

  isUneven() {
    const { common, length } = this.data;
    return common != null && common[1] - common[0] < 0.99 * length;
  }

  layOut() {
    const { lanes, types, counts } = this.data;
    let top = Timeline.AXIS + Timeline.CHART + 14;
    const place = (height) => (row) => ({ ...row, top: (top += height) - height, height });
    this.lanes = lanes.map(place(clamp(Math.floor(480 / lanes.length), 4, 20)));
    top += 10;
    this.types = types.map(place(16));
    this.rows = [...this.lanes, ...this.types];
    this.rows.forEach((row, index) => (row.counts = counts[index]));
    this.height = top;
  }

  /** As `tracemill` prints and takes it. */
  clock(offset) {
    const digits = (BigInt(this.data.origin) + BigInt(Math.round(offset))).toString();
    if (this.data.ticks) return digits;
    return `${digits.slice(0, -9) || 0}.${digits.slice(-9).padStart(9, "0")}`;
  }

  rate(events, time) {
    return this.data.ticks ? `${brief((events * 1e6) / time)} a million ticks` : `${brief((events * 1e9) / time)}/s`;
  }

  x(time) {
    return this.left + ((time - this.view[0]) / (this.view[1] - this.view[0])) * this.width;
  }

  /** How far along the axis the pointer is, from 0 to 1. */
  along(event) {
    const x = event.clientX - this.canvas.getBoundingClientRect().left;
    return clamp((x - this.left) / this.width, 0, 1);
  }

  timeAt(along) {
    return this.view[0] + along * (this.view[1] - this.view[0]);
  }

  zoom(begin, end) {
    const length = clamp(end - begin, Math.min(1000, this.length), this.length);
    const first = clamp((begin + end - length) / 2, 0, this.length - length);
    this.view = [first, first + length];
    this.draw();
  }

  magnify(factor, along) {
    const [fixed, length] = [this.timeAt(along), (this.view[1] - this.view[0]) * factor];
    this.zoom(fixed - along * length, fixed + (1 - along) * length);
  }

  /** Marks some times, and zooms to them and what is around them. */
  show([begin, end]) {
    this.marked = [begin, end];
    this.zoom(begin - (end - begin) / 2, end + (end - begin) / 2);
    this.section.scrollIntoView({ block: "nearest" });
  }

  wheel(event) {
    const sideways = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
    if (event.ctrlKey || event.metaKey) {
      this.magnify(2 ** clamp(event.deltaY / 100, -1, 1), this.along(event));
    } else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      this.zoom(this.timeAt(sideways / this.width), this.timeAt(1 + sideways / this.width));
    } else return;
    event.preventDefault();
  }

  press(event) {
    this.canvas.setPointerCapture(event.pointerId);
    this.drag = [this.along(event), this.along(event)];
  }

  move(event) {
    showTip(event, this.drag ? null : this.describe(event));
    if (!this.drag) return;
    this.drag[1] = this.along(event);
    this.paint();
  }

  release() {
    if (!this.drag) return;
    const [from, to] = this.drag.sort((one, other) => one - other);
    this.drag = null;
    if ((to - from) * this.width > 4) this.zoom(this.timeAt(from), this.timeAt(to));
    else this.paint();
  }

  describe(event) {
    const box = this.canvas.getBoundingClientRect();
    const [x, y] = [event.clientX - box.left, event.clientY - box.top];
    const index = this.rows.findIndex((row) => y >= row.top && y < row.top + row.height);
    const row = this.rows[index];
    if (x < this.left || x > this.left + this.width) {
      return row && [row.name, `${whole(row.events)} events`, row.loss && `Lacks ${row.loss}`];
    }
    const cell = Math.min(Math.floor(this.along(event) * this.totals.length), this.totals.length - 1);
    const time = this.timeAt(this.along(event));
    const isNear = ([begin, end]) => begin <= time + this.step && end >= time - this.step;
    const gaps = this.data.gaps.filter(([of, ...times]) => of === index && isNear(times));
    const isUncovered = row?.holes && !(row.covered && isNear(row.covered));
    const untold = isUncovered ? "Not covered" : row?.holes?.some(isNear) && "Events are missing here";
    return [
      `${row?.name ?? "All events"} at ${this.clock(time)}`,
      this.rate((row?.cells ?? this.totals)[cell], this.step),
      ...gaps.slice(0, 3).map((gap) => gap[3]),
      gaps.length > 3 && `and ${gaps.length - 3} more gaps`,
      gaps.length === 0 && untold,
    ];
  }

  /** Shares each column's events among the cells that its time lies in. */
  count() {
    const { firsts, widths } = this.data;
    const cells = Math.max(1, Math.floor(this.width / Timeline.CELL));
    this.step = (this.view[1] - this.view[0]) / cells;
    for (const row of this.rows) row.cells = new Float64Array(cells);
    firsts.forEach((first, column) => {
      const [from, width] = [(first - this.view[0]) / this.step, widths[column] / this.step];
      if (first > this.view[1] || from + width < 0) return;
      const last = Math.min(Math.floor(from + width), cells - 1);
      for (let cell = clamp(Math.floor(from), 0, last); cell <= last; cell++) {
        const share = width > 0 ? (Math.min(from + width, cell + 1) - Math.max(from, cell)) / width : 1;
        for (const row of this.rows) row.cells[cell] += row.counts[column] * share;
      }
    });
    const sum = (_, cell) => this.types.reduce((all, row) => all + row.cells[cell], 0);
    this.totals = Float64Array.from({ length: cells }, sum);
  }

  draw() {
    const pen = (this.pen = this.canvas.getContext("2d"));
    const style = getComputedStyle(this.canvas);
    this.colour = (name) => style.getPropertyValue(`--${name}`).trim();
    this.font = pen.font = `12px ${style.fontFamily}`;
    const widest = Math.max(70, ...this.rows.map((row) => pen.measureText(row.name).width));
    this.left = Math.round(Math.min(widest + 12, this.canvas.clientWidth / 4));
    this.width = Math.max(this.canvas.clientWidth - this.left - this.margin, 30);
    this.count();
    this.paint();
    this.flags.textContent = `--from ${this.clock(this.view[0])} --to ${this.clock(this.view[1])}`;
    this.reset.disabled = this.view[1] - this.view[0] >= this.length;
  }

  paint() {
    const { canvas, pen } = this;
    canvas.style.height = `${this.height}px`;
    canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
    canvas.height = Math.round(this.height * devicePixelRatio);
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { font: this.font, textBaseline: "middle" });
    this.paintLabels();
    this.paintAxis();
    pen.beginPath();
    pen.rect(this.left, 0, this.width, this.height);
    pen.clip();
    this.paintChart();
    this.paintHeat();
    this.paintCoverage();
    const frame = this.drag?.map((along) => this.timeAt(along)) ?? this.marked;
    if (frame) {
      const [from, to] = frame.map((time) => clamp(this.x(time), 0, canvas.clientWidth));
      pen.strokeStyle = this.colour("ink");
      pen.setLineDash([3, 3]);
      pen.strokeRect(Math.round(from) + 0.5, -1, Math.round(to - from), this.height + 2);
    }
  }

  text(text, x, y, align, colour) {
    Object.assign(this.pen, { textAlign: align, fillStyle: this.colour(colour) });
    this.pen.fillText(text, x, y);
  }

  /** Is at least `least` pixels wide, so that no gap is too short to see. */
  band([begin, end], top, height, fill, least = 0) {
    if (end < this.view[0] || begin > this.view[1]) return;
    const [from, to] = [begin, end].map((time) => this.x(clamp(time, ...this.view)));
    this.pen.fillStyle = fill;
    this.pen.fillRect(Math.min(from, this.left + this.width - least), top, Math.max(to - from, least), height);
  }

  paintLabels() {
    const right = this.left + this.width;
    const [events, lost] = [right + 52, right + this.margin];
    const head = this.rows[0]?.top - 9;
    this.text("events", events, head, "right", "faint");
    if (this.hasLoss) this.text("lost", lost, head, "right", "faint");
    this.rows.forEach((row, index) => {
      const [middle, every] = [row.top + row.height / 2, Math.ceil(13 / row.height)];
      if (index % every !== 0) return;
      let name = row.name;
      while (name.length > 2 && this.pen.measureText(name).width > this.left - 8) name = `…${name.slice(2)}`;
      this.text(name, this.left - 8, middle, "right", "ink");
      if (every > 1) return;
      this.text(brief(row.events), events, middle, "right", "faint");
      const count = row.uncounted ? (row.lost ? `>${brief(row.lost)}` : "?") : brief(row.lost ?? 0);
      if (row.loss) this.text(count, lost, middle, "right", "bad");
    });
    const most = Math.max(...this.totals);
    if (!this.data.ticks) this.text(this.rate(most, this.step), this.left - 8, Timeline.AXIS + 8, "right", "faint");
    this.text("all events", this.left - 8, Timeline.AXIS + Timeline.CHART - 7, "right", "ink");
  }

  /** Times count from the first event, as they do after a `+` in `--from`. */
  paintAxis() {
    const rough = (this.view[1] - this.view[0]) / Math.max(this.width / 120, 1);
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = Math.max(1, [1, 2, 5, 10].find((times) => times * power >= rough) * power);
    const units = this.data.ticks ? [[1, ""]] : [[1e9, " s"], [1e6, " ms"], [1e3, " µs"], [1, " ns"]];
    const [unit, name] = units.find(([size]) => size <= this.view[1]) ?? units[0];
    const decimals = Math.max(0, Math.ceil(Math.log10(unit / step) - 1e-9));
    for (let index = Math.ceil(this.view[0] / step), left = 99; index * step <= this.view[1] && left--; index++) {
      const x = Math.round(this.x(index * step));
      this.text(`+${((index * step) / unit).toFixed(decimals)}${name}`, x, 8, "center", "faint");
      this.pen.fillStyle = this.colour("line");
      this.pen.fillRect(x, Timeline.AXIS - 5, 1, Timeline.CHART + 5);
    }
  }

  paintCells(cells, paint) {
    const edge = (cell) => Math.round(this.left + (cell * this.width) / cells.length);
    cells.forEach((events, cell) => events > 0 && paint(events, edge(cell), edge(cell + 1) - edge(cell)));
  }

  paintChart() {
    const [most, floor] = [Math.max(...this.totals), Timeline.AXIS + Timeline.CHART];
    for (const times of this.data.floods) {
      this.band(times, Timeline.AXIS, Timeline.CHART, `${this.colour("warn")}26`, 2);
      this.band(times, Timeline.AXIS - 4, 4, this.colour("warn"), 3);
    }
    this.pen.fillStyle = this.colour("mild");
    this.paintCells(this.totals, (events, x, width) => {
      const height = Math.max(1, (events / most) * (Timeline.CHART - 4));
      this.pen.fillRect(x, floor - height, width, height);
    });
    this.band(this.view, floor, 1, this.colour("hatch"));
    if (this.isUneven()) this.band(this.data.common, floor + 6, 4, this.colour("good"), 2);
  }

  /** A single event shows, and a flood stands out: the colours are by the logarithm's square. */
  paintHeat() {
    const channels = (name) => this.colour(name).match(/\w\w/g).map((hex) => parseInt(hex, 16));
    const stops = ["cold", "mild", "hot"].map(channels);
    const shades = Array.from({ length: 65 }, (_, shade) => {
      const [from, part] = shade < 32 ? [0, shade / 32] : [1, shade / 32 - 1];
      return `rgb(${stops[from].map((value, at) => value + (stops[from + 1][at] - value) * part)})`;
    });
    const most = Math.max(4, ...this.rows.map((row) => Math.max(...row.cells)));
    for (const row of this.rows) {
      this.band(this.view, row.top, row.height - 1, this.colour("wash"));
      this.paintCells(row.cells, (events, x, width) => {
        this.pen.fillStyle = shades[Math.round(64 * (Math.log1p(events) / Math.log1p(most)) ** 2)];
        this.pen.fillRect(x, row.top, width, row.height - 1);
      });
    }
    this.scale[0].textContent = this.rate(1, this.step);
    this.scale[1].textContent = this.rate(most, this.step);
  }

  paintCoverage() {
    const tile = element("canvas", { width: 6, height: 6 }).getContext("2d");
    tile.fillStyle = this.colour("hatch");
    for (let at = 0; at < 6; at++) tile.fillRect(at, 5 - at, 1, 1);
    const [hatch, red] = [this.pen.createPattern(tile.canvas, "repeat"), this.colour("bad")];
    for (const { top, height, covered, holes } of this.lanes) {
      const [begin, end] = covered ?? [0, 0];
      this.band([0, begin], top, height - 1, hatch);
      this.band([end, this.data.length], top, height - 1, hatch);
      const stripe = Math.max(2, Math.round(height / 3));
      for (const times of holes) {
        this.band(times, top, height - 1, `${red}26`);
        this.band(times, top + height - 2 - stripe, 1, this.colour("card"), 3);
        this.band(times, top + height - 1 - stripe, stripe, red, 3);
        this.band(times, Timeline.AXIS + Timeline.CHART + 1, 4, red, 3);
      }
    }
  }
}

