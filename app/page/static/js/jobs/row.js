// One job in the list. It is updated in place, so that keyboard focus survives a refresh.

import { button, html, show } from "../dom.js";
import { millilitres, title, when } from "../format.js";
import { sidesOf, stenosisText } from "../result/sides.js";
import { cancel, isActive, jobUrl, statusLabel, syntheticBadge } from "./parts.js";

export const COLUMNS = ["Scan", "Model", "Status", "Result"];

function outcome({ result: { carotid, model, volumes_ml }, attention }) {
  const parts = carotid
    ? sidesOf(carotid).map(({ name, side }) => `${name} ${stenosisText(side)}`)
    : Object.values(model.labels)
        .slice(0, 2)
        .map((name) => `${title(name)} ${millilitres(volumes_ml[name])} mL`);
  return [
    html("div", { title: carotid && "NASCET stenosis" }, parts.join(" · ")),
    html("small", { class: "caution" }, attention.join(" · ")),
  ];
}

function ending(job) {
  if (job.result) return outcome(job);
  const { message, series } = job.error ?? {};
  if (series) return html("a", { href: jobUrl(job) }, `Pick one of ${series.length} series`);
  return html("div", { class: "muted clamp", title: message }, message);
}

function reviewNote({ status, revision, reader }) {
  const parts = [revision > 0 && "Corrected", status !== "open" && reader].filter(Boolean);
  return html("small", { class: "muted" }, html("bdi", {}, parts.join(" · ")));
}

export function jobRow(job, refresh, onTick) {
  const status = html("td");
  const result = html("td");
  const bar = html("progress", { "aria-label": "Progress" });
  const stop = button("Cancel", () => cancel(job).then(refresh), { class: "quiet" });
  const working = html("div", { class: "line" }, bar, stop);
  const box = html("input", {
    type: "checkbox",
    "aria-label": `Select ${job.name}`,
    onchange: () => onTick(box.checked),
  });
  const element = html(
    "tr",
    {},
    html("td", {}, box),
    html(
      "td",
      {},
      html("a", { class: "scan", href: jobUrl(job) }, html("bdi", {}, job.name)),
      html(
        "small",
        { class: "muted" },
        when(job.created_at),
        job.series && [" · series ", html("bdi", {}, job.series)],
      ),
    ),
    html("td", {}, html("div", {}, job.model), job.synthetic && syntheticBadge()),
    status,
    result,
  );
  let shown = null;

  function update(current, isTicked) {
    show(status, statusLabel(current), current.review && reviewNote(current.review));
    bar.value = current.progress;
    box.checked = isTicked;
    const phase = isActive(current) ? "active" : `${current.status} ${current.review?.version}`;
    if (phase === shown) return;
    shown = phase;
    show(result, isActive(current) ? working : ending(current));
  }
  return { element, update };
}
