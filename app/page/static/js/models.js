// The choice of model.

import { html } from "./dom.js";

/** Starts on the first of the `preferred` names that the service has, or on no model. */
export function modelSelect(models, preferred) {
  const select = html(
    "select",
    {},
    html("option", { value: "", disabled: true }, "Choose a model"),
    models.map(({ name, synthetic }) =>
      html("option", { value: name }, synthetic ? `${name} (synthetic)` : name),
    ),
  );
  select.value = preferred.find((name) => models.some((model) => model.name === name)) ?? "";
  return select;
}
