// Spans by name, and beside them one name's histogram and slowest spans.

const SPAN_KINDS = {
  custom: "Your events",
  scope: "Scopes",
  marker: "Markers",
  function: "Functions",
  syscall: "System calls",
  kvm: "KVM exits",
  block: "Block I/O",
  wakeup: "Wake-ups",
  irq: "Interrupts",
  softirq: "Softirqs",
};
const SPAN_FIGURES = ["count", "total", "self", "p50", "p99", "max", "unpaired"];

/** The bins that any of these rows uses. A bin has the durations with so many binary digits. */
function usedBins(rows) {
  const used = rows.filter((row) => row.count > 0).map((row) => row.histogram);
  const first = Math.min(...used.map((counts) => counts.findIndex(Boolean)));
  const end = Math.max(0, ...used.map((counts) => counts.length));
  return Array.from({ length: Math.max(0, end - first) }, (_, index) => first + index);
}

/** No count is too small to see. */
function binBar(row, bin, ...label) {
  const count = row.histogram[bin] ?? 0;
  const height = count && `max(1px, ${(100 * count) / Math.max(...row.histogram)}%)`;
  return element("b", { style: `height: ${height}` }, count ? label : null);
}

function histogram(row) {
  const bins = usedBins([row]);
  const least = (bin) => duration(Math.floor(2 ** (bin - 1)), row.ticks);
  const every = Math.ceil((bins.length + 1) / 7);
  const column = (bin, index) => {
    const count = row.histogram[bin] ?? 0;
    return element("div", tipped(() => [`From ${least(bin)} to below ${least(bin + 1)}`, `${whole(count)} spans`]),
      binBar(row, bin, bins.length <= 16 && element("span", {}, brief(count))),
      index % every === 0 && element("span", {}, least(bin)));
  };
  return element("div", { class: "histogram" }, [...bins, bins.at(-1) + 1].map(column));
}

function spanDetails(row, timeline) {
  const title = element("h3", {}, row.name);
  if (row.count === 0) return [title, element("p", { class: "faint" }, "None of its spans is complete.")];
  const flags = element("code", {}, row.slowest[0].flags);
  const visit = (span) => {
    flags.textContent = span.flags;
    timeline?.show(span.times);
  };
  const slow = (span) =>
    element("tr", { ...pressable(() => visit(span)), ...tipped(() => ["Click to see its time"]) },
      element("td", {}, duration(span.duration, row.ticks)),
      element("td", { class: "left" }, span.task),
      element("td", {}, span.cpus),
      element("td", {}, `+${duration(span.times[0], row.ticks)}`));
  const heads = [["Slowest"], ["Task", "left"], ["CPU"], ["Begins"]];
  return [
    title,
    histogram(row),
    element("div", { class: "scroll" },
      element("table", { id: "slowest" },
        element("tr", {}, heads.map(([name, style]) => element("th", { class: style }, name))),
        row.slowest.map(slow))),
    element("p", {}, flags),
  ];
}

function spanFigure(row, key) {
  if (row[key] == null) return element("td", { class: "faint" }, "–");
  if (key === "count") return element("td", {}, whole(row.count));
  if (key === "unpaired") return element("td", { class: row[key] ? "doubt" : "faint" }, whole(row[key]));
  return element("td", {}, key === "self" && row.selfIsLeast && ">", duration(row[key], row.ticks));
}

function spanTable({ rows, unlisted }, order, list, details, timeline) {
  const bins = usedBins(rows);
  const sorted = [...rows].sort((one, other) => (other[order] ?? -1) - (one[order] ?? -1));
  const choose = (chosen) => {
    lines.forEach((line, index) => line.setAttribute("aria-selected", index === chosen));
    details.replaceChildren(...spanDetails(sorted[chosen], timeline));
  };
  const lines = sorted.map((row, index) =>
    element("tr", pressable(() => choose(index)),
      element("td", { class: "name", title: row.name }, row.name),
      element("td", {}, element("div", { class: "spark" }, bins.map((bin) => binBar(row, bin)))),
      SPAN_FIGURES.map((key) => spanFigure(row, key))));
  const head = (key) => {
    const sort = pressable(() => spanTable({ rows, unlisted }, key, list, details, timeline));
    const label = key[0].toUpperCase() + key.slice(1);
    return element("th", { ...sort, "aria-sort": key === order ? "descending" : null }, label);
  };
  const heads = ["Name", "Durations"].map((name) => element("th", { class: "left" }, name));
  const more = `${whole(unlisted)} names with smaller totals are left out. “tracemill spans” lists all.`;
  list.replaceChildren(
    element("table", {}, element("tr", {}, heads, SPAN_FIGURES.map(head)), lines),
    unlisted ? element("p", { class: "faint" }, more) : "");
  choose(0);
}

function showSpans(section, { kinds, unpaired }, timeline) {
  const title = element("h2", {}, "Spans");
  if (kinds.length === 0) {
    const advice = "The selection has none. --begin and --end pair any two events.";
    return section.append(element("div", { class: "bar" }, title, element("span", { class: "faint" }, advice)));
  }
  const [list, details] = [element("div", { class: "scroll" }), element("div", { id: "span" })];
  const labels = kinds.map(({ kind, count }) => [SPAN_KINDS[kind], element("span", { class: "faint" }, ` ${brief(count)}`)]);
  const choose = (index) => spanTable(kinds[index], "total", list, details, timeline);
  const reason = ({ count, status, reason, first }) =>
    element("tr", {},
      element("td", {}, whole(count)),
      element("td", { class: "left" }, status),
      element("td", { class: "prose faint" }, reason, first && element("div", {}, `First, ${first}`)));
  const total = unpaired.reduce((sum, { count }) => sum + count, 0);
  section.append(
    element("div", { class: "bar" }, title, tabs(labels, choose)),
    element("div", { class: "columns" }, list, details),
    total === 0 ? "" : element("details", { class: "reasons" },
      element("summary", {}, `Unpaired begins and ends, which enter no figure: ${whole(total)}`),
      element("div", {}, element("table", {}, unpaired.map(reason)))));
}

