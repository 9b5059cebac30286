// Builds elements. Strings become text nodes, so nothing a user typed can turn into markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null)
      element.setAttribute(name, value === true ? "" : value);
  }
  return show(element, children);
}

/** Replaces an element's children. Lists are flattened, and null, false and "" are left out. */
export function show(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** As `show`, but what was unfolded stays so, and focus returns to the control of the same name. */
export function redraw(element, ...children) {
  const named = (each) =>
    [each.closest("section")?.ariaLabel, each.tagName, each.ariaLabel ?? each.textContent].join();
  const open = [...element.querySelectorAll("details[open] > summary")].map(named);
  const focused = element.contains(document.activeElement) && named(document.activeElement);
  show(element, children);
  for (const each of element.querySelectorAll("summary, button, input, [tabindex]")) {
    if (open.includes(named(each))) each.parentElement.open = true;
    if (named(each) === focused) each.focus({ preventScroll: true });
  }
}

export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Says a sentence at the top of the page; without one, clears it. */
export function alertUser(message) {
  show(document.getElementById("alert"), message);
}

export function setTitle(name) {
  document.title = name ? `${name} – BiSegMamba` : "BiSegMamba";
}

/** Marks a control as busy while its action runs, and reports the action's failure. */
export async function whileBusy(control, action) {
  control.ariaBusy = "true";
  alertUser();
  try {
    await action();
  } catch (error) {
    if (error.name !== "AbortError") alertUser(error.message);
  } finally {
    control.ariaBusy = null;
  }
}

/** Unless it `repeats`, it ignores a double click's second half, which may have been meant for
 * the button that was in its place. */
export function button(label, action, { repeats = false, ...attributes } = {}) {
  const onclick = ({ detail }) =>
    element.ariaBusy || (detail > 1 && !repeats) || whileBusy(element, action);
  const element = html("button", { type: "button", onclick, ...attributes }, label);
  return element;
}

/** Radio buttons drawn as one strip. `choices` maps each value to its label. */
export function strip(label, choices, chosen, choose) {
  const option = ([value, text]) =>
    html(
      "label",
      {},
      html("input", {
        type: "radio",
        name: label,
        checked: value === chosen,
        onchange: () => choose(value),
      }),
      html("span", {}, text),
    );
  return html(
    "div",
    { class: "strip", role: "radiogroup", "aria-label": label },
    Object.entries(choices).map(option),
  );
}

/** Makes `elements` the children of `parent` without moving those in place, which keep focus. */
export function arrange(parent, elements) {
  for (const child of [...parent.children]) if (!elements.includes(child)) child.remove();
  elements.forEach((element, index) => {
    if (parent.children[index] !== element)
      parent.insertBefore(element, parent.children[index] ?? null);
  });
}
