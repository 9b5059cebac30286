// The API key: asked for when the service refuses a request, and kept for this tab only.

const dialog = document.getElementById("key");
let asking = null;

export function keyHeaders() {
  const key = sessionStorage.getItem("key");
  return key ? { Authorization: `Bearer ${key}` } : {};
}

/** Resolves once there is a key to try other than the one in the `refused` headers. */
export async function askForKey(refused) {
  if (refused.Authorization !== keyHeaders().Authorization) return;
  asking ??= new Promise((resolve) => {
    const form = dialog.querySelector("form");
    form.querySelector(".error").textContent = refused.Authorization
      ? "That key was not accepted."
      : "";
    form.onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem("key", form.querySelector("input").value.trim());
      form.reset();
      dialog.close();
      asking = null;
      resolve();
    };
    dialog.oncancel = (event) => event.preventDefault();
    dialog.showModal();
  });
  await asking;
}
