// Money as a cashier types and reads it. The API counts in minor units, such as cents.

const unusualDecimals = JSON.parse(document.body.dataset.decimals); // a browser's own table has too few places for some currencies
const decimalsOf = (currency) => unusualDecimals[currency] ?? 2;
const format = (currency) => new Intl.NumberFormat(undefined, { style: "currency", currency, minimumFractionDigits: decimalsOf(currency) });

export const isCurrency = (text) => Intl.supportedValuesOf("currency").includes(text);
export const written = (amount, currency) => format(currency).format(amount / 10 ** decimalsOf(currency));
export const example = (currency) => (1250 / 10 ** decimalsOf(currency)).toFixed(decimalsOf(currency));

// minorUnits reads 12.5 or 12,50, and returns undefined for what is no amount. It takes no separator of thousands, which could be misread.
export function minorUnits(text, currency) {
  const [, whole, fraction = ""] = text.match(/^(\d{0,10})(?:[.,](\d*))?$/) ?? [];
  const decimals = decimalsOf(currency);
  if (!(whole || fraction) || fraction.length > decimals) return undefined;
  return Number(whole + fraction.padEnd(decimals, "0"));
}
