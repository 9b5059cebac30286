// Keys that act anywhere in a view, except where the user is typing.

const TYPED_IN = "textarea, select, input:is([type=text], [type=number], [type=password])";

/** `controls` maps keys such as "a" or "Ctrl+z" to what they click. A hidden one is left alone. */
export function shortcuts(controls, signal) {
  function onKey(event) {
    const command = event.ctrlKey || event.metaKey;
    const name = `${command ? "Ctrl+" : ""}${event.shiftKey ? "Shift+" : ""}`;
    const control = controls[name + event.key.toLowerCase()];
    if (!control?.checkVisibility() || event.altKey || event.target.matches(TYPED_IN)) return;
    event.preventDefault();
    if (command || !event.repeat) control.click(); // a held key must not decide a row of results
  }
  addEventListener("keydown", onKey, { capture: true, signal });
}
