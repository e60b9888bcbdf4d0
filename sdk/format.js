// Dates, links and colours, as a reader needs them.

/**
 * Words a valid_until as the day that it ends, with a time only where it falls within the reader's day.
 * A day that ends at midnight UTC keeps its date where that is the next morning.
 * @param {string} until @param {string} [language]
 */
export function lastDay(until, language) {
  const [end, last] = [new Date(until), new Date(Date.parse(until) - 1)];
  if (last.getDate() !== end.getDate()) return last.toLocaleDateString(language, { dateStyle: "long" });
  if (last.getUTCDate() !== end.getUTCDate() && end.getTimezoneOffset() < 0) return last.toLocaleDateString(language, { dateStyle: "long", timeZone: "UTC" });
  return end.toLocaleString(language, { dateStyle: "long", timeStyle: "short" });
}

/** The link at which a code is used, or nothing if it needs a code and there is none. @param {string} [useURL] @param {string} [code] */
export function useLink(useURL = "", code = "") {
  if (!/^https:/i.test(useURL) || (!code && useURL.includes("{code}"))) return undefined;
  return useURL.replaceAll("{code}", encodeURIComponent(code).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`));
}

/** Black or white, whichever can be read on a colour like #1a7f64. @param {string} color */
export function inkOn(color) {
  const [red, green, blue] = [1, 3, 5].map((at) => ((parseInt(color.slice(at, at + 2), 16) / 255 + 0.055) / 1.055) ** 2.4);
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.179 ? "#000" : "#fff";
}
