// Warns before unsaved edits are lost, whether the tab closes or another view opens.

let isUnsaved = () => false;

export function guardLeaving(check, signal) {
  isUnsaved = () => !signal?.aborted && check();
}

export const mayLeave = () => !isUnsaved() || confirm("Leave, and lose your unsaved edits?");

addEventListener("beforeunload", (event) => isUnsaved() && event.preventDefault());
