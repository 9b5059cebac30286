// Every request to the service. Paths are relative, so the page also works under a proxy's prefix.

import { askForKey, keyHeaders } from "./key.js";

/** Its message is a sentence for the user. `status` is 0 when the service did not answer. */
export class ApiError extends Error {
  constructor(status, answer) {
    super(answer?.error?.message ?? describe(status));
    this.status = status;
  }
}

// For answers that come from a proxy, or from nobody.
function describe(status) {
  if (status === 413) return "The upload is larger than the service accepts.";
  if (status === 0 || status >= 502) return "The service cannot be reached.";
  return `The service answered with an error (HTTP ${status}).`;
}

// XMLHttpRequest, because fetch cannot report an upload's progress.
function send(path, { method = "GET", body, headers, signal, onUpload }) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const exchange = new XMLHttpRequest();
    const abort = () => exchange.abort();
    exchange.open(method, path.replace(/^\//, ""));
    exchange.responseType = "blob";
    for (const [name, value] of Object.entries(headers)) exchange.setRequestHeader(name, value);
    if (onUpload) exchange.upload.onprogress = (event) => onUpload(event.loaded, event.total);
    signal?.addEventListener("abort", abort);
    exchange.onloadend = () => {
      signal?.removeEventListener("abort", abort);
      if (signal?.aborted) reject(signal.reason);
      else resolve(exchange);
    };
    exchange.send(body);
  });
}

const parse = async (blob) => JSON.parse(await blob.text());

export async function fetchBlob(path, options = {}) {
  for (;;) {
    const key = keyHeaders();
    const { status, response } = await send(path, {
      ...options,
      headers: { ...options.headers, ...key },
    });
    if (status >= 200 && status < 300) return response;
    if (status !== 401) throw new ApiError(status, await parse(response).catch(() => null));
    await askForKey(key);
  }
}

export async function fetchJson(path, options) {
  return parse(await fetchBlob(path, options));
}

export function sendJson(method, path, value) {
  const headers = { "Content-Type": "application/json" };
  return fetchJson(path, { method, headers, body: JSON.stringify(value) });
}

/** Saves a file. A plain link could not carry the key without putting it in the URL. */
export async function download(path, filename) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await fetchBlob(path));
  link.download = filename;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
