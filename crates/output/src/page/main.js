// The verdict and the findings, and the page as a whole.

function showVerdict(header, { paths, facts, selection, whole, headline, extent }) {
  const names = paths.length > 3 ? `${paths.slice(0, 3).join(", ")} and ${paths.length - 3} more` : paths.join(", ");
  const word = headline.slice(0, headline.indexOf(":") + 1);
  document.title = `${names} · tracemill`;
  header.append(
    element("div", { class: "bar" },
      element("h1", {}, names),
      selection && element("code", {}, selection),
      element("span", { class: "rest faint" }, facts.join(" · "))),
    element("div", { class: whole ? "verdict whole" : "verdict flawed" },
      element("strong", {}, word),
      headline.slice(word.length),
      element("div", { class: "faint" }, extent)));
}

function showFindings(section, findings) {
  const show = ({ title, message, layout, rows, unlisted, advice }) => {
    const cell = (text, at) => element("td", { class: layout[at] === "l" ? "left" : null }, text);
    return element("details", {},
      element("summary", {}, element("strong", {}, `${title}: `), message),
      element("div", {},
        element("table", {}, rows.map((row) => element("tr", {}, row.map(cell)))),
        unlisted > 0 && element("p", { class: "faint" }, `and ${whole(unlisted)} more; see “tracemill check --json”`),
        advice.map(([text, command]) => element("p", {}, text, command && element("code", {}, command)))));
  };
  const title = element("div", { class: "bar" }, element("h2", {}, "Findings, and what to do"));
  if (findings.length > 0) section.append(title, ...findings.map(show));
}

{
  const part = (id) => document.getElementById(id);
  const data = JSON.parse(part("data").textContent);
  showVerdict(part("verdict"), data);
  const timeline = data.timeline && new Timeline(part("timeline"), data.timeline);
  showFindings(part("findings"), data.findings);
  showSpans(part("spans"), data.spans, timeline);
  new FlameGraph(part("flame"), data.profiles);
}
