// The controls above the job list.

import { html, strip } from "../dom.js";

const STATUSES = {
  "": "All",
  queued: "Queued",
  running: "Running",
  succeeded: "Succeeded",
  failed: "Failed",
  cancelled: "Cancelled",
};
const REVIEWS = { "": "Any", open: "Open", accepted: "Accepted", rejected: "Rejected" };
const SORTS = {
  attention: "Needs a reader",
  newest: "Newest",
  oldest: "Oldest",
  name: "Name",
  stenosis: "Stenosis",
};

/** `change` gets the part of the selection that the user changed. */
export function filters(selection, change) {
  function menu(label, key, choices) {
    const select = html(
      "select",
      { "aria-label": label, onchange: () => change({ [key]: select.value }) },
      Object.entries(choices).map(([value, text]) =>
        html("option", { value, selected: value === selection[key] }, text),
      ),
    );
    return html("label", {}, label, select);
  }
  return [
    html("input", {
      type: "search",
      placeholder: "Search by name",
      "aria-label": "Search by name",
      value: selection.search,
      oninput: ({ target }) => change({ search: target.value }),
    }),
    menu("Review", "review_status", REVIEWS),
    menu("Order", "sort", SORTS),
    strip("Status", STATUSES, selection.status, (status) => change({ status })),
  ];
}
