// Asks the service which of the user's files make one scan, and so one job.

import { sendJson } from "../api.js";

async function head(file, bytes) {
  const content = new Uint8Array(await file.slice(0, bytes).arrayBuffer());
  return btoa(Array.from(content, (byte) => String.fromCharCode(byte)).join(""));
}

/** Resolves to [{ name, files }]. The service sees names, and the first bytes that it asks for. */
export async function groupIntoScans(all, model) {
  const files = all.map(({ file, path }) => ({ name: path, size: file.size }));
  for (;;) {
    const { needs, cases } = await sendJson("POST", "cases", { model, files });
    if (needs.length) {
      const add = async ({ file, bytes }) => (files[file].head = await head(all[file].file, bytes));
      await Promise.all(needs.map(add));
      continue;
    }
    // A file that was picked by itself is meant to be a scan, and its job says why it is none.
    if (all.length === 1 && !all[0].path.includes("/")) return [{ name: all[0].path, files: all }];
    return cases
      .map(({ id, files: numbers }) => {
        const own = numbers.map((number) => all[number]);
        return { name: (own.length > 1 && id) || own[0].path, files: own };
      })
      .sort((a, b) => a.name.localeCompare(b.name, undefined, { numeric: true }));
  }
}
