// The building blocks of the panel beside the viewer.

import { html } from "../dom.js";

export const section = (heading, ...children) =>
  html("section", { "aria-label": heading }, html("h2", {}, heading), children);

/** Each row starts with its heading. */
export function table(columns, rows) {
  const row = ([heading, ...cells]) =>
    html(
      "tr",
      {},
      html("th", { scope: "row" }, heading),
      cells.map((cell) => html("td", {}, cell)),
    );
  return html(
    "table",
    { class: "figures" },
    columns &&
      html(
        "thead",
        {},
        html(
          "tr",
          {},
          columns.map((name) => html("th", { scope: "col" }, name)),
        ),
      ),
    html("tbody", {}, rows.map(row)),
  );
}
