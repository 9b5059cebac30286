// The name under which this browser's corrections and decisions are recorded.

export const MOST_LETTERS = 64;

export const readerName = () => localStorage.getItem("reader") ?? "";

export const setReaderName = (name) =>
  localStorage.setItem("reader", name.trim().slice(0, MOST_LETTERS));

/** Asks for the name the first time that it is needed. */
export function reader() {
  if (!readerName()) setReaderName(prompt("Your name, to record with your reviews:") ?? "");
  if (!readerName()) throw new Error("Nothing was saved, because a review needs your name.");
  return readerName();
}
