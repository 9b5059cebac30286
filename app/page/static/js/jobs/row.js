// One job in the list. It is updated in place, so that keyboard focus survives a refresh.

import { button, html, show } from "../dom.js";
import { count, millilitres, title, when } from "../format.js";
import { sidesOf, stenosisText } from "../result/sides.js";
import { cancel, isActive, jobUrl, statusLabel, syntheticBadge } from "./parts.js";

export const COLUMNS = ["Scan", "Model", "Status", "Result"];

function outcome({ carotid, model, volumes_ml, warnings }) {
  const parts = carotid
    ? sidesOf(carotid).map(({ name, side }) => `${name} ${stenosisText(side)}`)
    : Object.values(model.labels)
        .slice(0, 2)
        .map((name) => `${title(name)} ${millilitres(volumes_ml[name])} mL`);
  return [
    html("div", { title: carotid && "NASCET stenosis" }, parts.join(" · ")),
    warnings.length > 0 && html("small", { class: "caution" }, count(warnings.length, "warning")),
  ];
}

function ending(job) {
  if (job.result) return outcome(job.result);
  const { message, series } = job.error ?? {};
  if (series) return html("a", { href: jobUrl(job) }, `Pick one of ${series.length} series`);
  return html("div", { class: "muted clamp", title: message }, message);
}

export function jobRow(job, refresh) {
  const status = html("td");
  const result = html("td");
  const bar = html("progress", { "aria-label": "Progress" });
  const stop = button("Cancel", () => cancel(job).then(refresh), { class: "quiet" });
  const working = html("div", { class: "line" }, bar, stop);
  const element = html(
    "tr",
    {},
    html(
      "td",
      {},
      html("a", { class: "name", href: jobUrl(job), title: job.name }, html("bdi", {}, job.name)),
      html(
        "small",
        { class: "muted name" },
        when(job.created_at),
        job.series && [" · series ", html("bdi", {}, job.series)],
      ),
    ),
    html("td", {}, html("div", {}, job.model), job.synthetic && syntheticBadge()),
    status,
    result,
  );
  let shown = null;

  function update(current) {
    show(status, statusLabel(current));
    bar.value = current.progress;
    const phase = isActive(current) ? "active" : current.status;
    if (phase === shown) return;
    shown = phase;
    show(result, isActive(current) ? working : ending(current));
  }
  return { element, update };
}
