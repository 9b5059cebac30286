// Which jobs the list shows, in what order and at which page. It is kept in the list's URL.

const DEFAULTS = { search: "", status: "", review_status: "", sort: "attention", page: "1" };

export const query = (values) =>
  new URLSearchParams(Object.entries(values).filter(([, value]) => value));

const parse = (url) => ({
  ...DEFAULTS,
  ...Object.fromEntries(new URLSearchParams(url.split("?")[1])),
});

/** The list as this tab last showed it. */
export const listUrl = () => sessionStorage.getItem("list") ?? "#/";

export const lastSelection = () => parse(listUrl());

export const selectionInUrl = () => parse(location.hash);

export function keepInUrl(selection) {
  const changed = Object.entries(selection).filter(([key, value]) => `${value}` !== DEFAULTS[key]);
  const url = changed.length ? `#/?${new URLSearchParams(changed)}` : "#/";
  history.replaceState(null, "", url);
  sessionStorage.setItem("list", url);
}
