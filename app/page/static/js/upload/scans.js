// Asks the service which of the user's files make one scan, and so one job.

import { fetchJson } from "../api.js";

async function head(file, bytes) {
  const content = new Uint8Array(await file.slice(0, bytes).arrayBuffer());
  return btoa(Array.from(content, (byte) => String.fromCharCode(byte)).join(""));
}

/** Resolves to [{ name, files }]. The service sees names, and the first bytes that it asks for. */
export async function groupIntoScans(all, model) {
  const files = all.map(({ file, path }) => ({ name: path, size: file.size }));
  for (;;) {
    const { needs, cases } = await fetchJson("cases", {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ model, files }),
    });
    if (needs.length) {
      const add = async ({ file, bytes }) => (files[file].head = await head(all[file].file, bytes));
      await Promise.all(needs.map(add));
      continue;
    }
    // Where there is no scan, a job of all the files says why.
    if (!cases.length) return [{ name: all[0].path, files: all }];
    return cases
      .map(({ id, files: numbers }) => {
        const own = numbers.map((number) => all[number]);
        return { name: (own.length > 1 && id) || own[0].path, files: own };
      })
      .sort((a, b) => a.name.localeCompare(b.name, undefined, { numeric: true }));
  }
}
