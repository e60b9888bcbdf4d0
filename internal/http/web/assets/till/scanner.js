// A scanner that types. It sends its keys and an Enter to whatever has the focus, which must never press a button or become an amount.

const longestGap = 50; // in milliseconds; no hand keeps that pace
const shortestScan = 4;

// hearScanner leads typing outside any field into the code's field. A scan into one of others is taken out again and given to scanned.
export function hearScanner(field, others, scanned) {
  let burst = { at: -Infinity };
  addEventListener("keydown", (event) => {
    const { key, target, timeStamp } = event;
    const printable = [...(key ?? "")].length === 1 && !event.metaKey && event.ctrlKey === event.altKey; // AltGr is both
    if (!(target instanceof HTMLInputElement)) {
      if (!printable || key === " ") return;
      document.querySelector("dialog[open]")?.close();
      field.focus();
      field.select();
      return;
    }
    if (!others.includes(target) || event.repeat) return;
    const follows = burst.target === target && timeStamp - burst.at <= longestGap;
    if (printable) burst = follows ? { ...burst, at: timeStamp, text: burst.text + key } : { target, at: timeStamp, text: key, before: target.value };
    if (key !== "Enter" || !follows || burst.text.length < shortestScan) return;
    event.preventDefault();
    target.value = burst.before;
    target.dispatchEvent(new Event("input"));
    field.focus();
    scanned(burst.text);
  }, { capture: true });
}
