// Numbers for people.

const grouped = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @param {number} number */
export function formatCount(number) {
  return grouped.format(number);
}

/**
 * "1 sample", "2 samples"
 * @param {number} count @param {string} things
 */
export function formatPlural(count, things) {
  const thing = things.replace(/(?<=ss|ch|sh)es$|s$/, "");
  return `${formatCount(count)} ${Math.round(count) === 1 ? thing : things}`;
}

/**
 * Only nothing reads as 0%, and only all as 100%.
 * @param {number} part @param {number} whole
 */
export function formatPercent(part, whole, decimals = 1) {
  const text = (whole ? (100 * part) / whole : 0).toFixed(decimals);
  const step = 10 ** -decimals;
  if (part > 0 && whole && !Number(text)) return `<${step.toFixed(decimals)}%`;
  if (part < whole && Number(text) === 100) return `>${(100 - step).toFixed(decimals)}%`;
  return `${text}%`;
}

/**
 * A growth or a fall, always with its sign.
 * @param {number} before @param {number} after
 */
export function formatChange(before, after) {
  if (before === after) return "same";
  if (!before) return "new";
  if (!after) return "gone";
  return (after > before ? "+" : "−") + formatPercent(Math.abs(after - before), before);
}

/** @param {number} nanoseconds @param {number} [resolution] the smallest difference to show */
export function formatDuration(nanoseconds, resolution) {
  if (!nanoseconds) return "0";
  const power = Math.max(0, Math.min(3, Math.floor(Math.log10(nanoseconds) / 3)));
  const value = nanoseconds / 1000 ** power;
  const step = resolution ? resolution / 1000 ** power : value / 100;
  const decimals = power ? Math.max(0, Math.min(9, -Math.floor(Math.log10(step) + 1e-9))) : 0;
  return `${value.toFixed(decimals)} ${["ns", "µs", "ms", "s"][power]}`;
}

/** @param {number[]} interval */
export function formatInterval([from, to]) {
  return [from, to].map((time) => formatDuration(time, (to - from) / 100)).join(" – ");
}

/**
 * "1,234 samples (1.23 s)"
 * @param {Report} report @param {number} count
 */
export function formatAmount(report, count) {
  const time = report.nanosecondsEach * count;
  return formatPlural(count, report.unit) + (time ? ` (${formatDuration(time)})` : "");
}

/** @param {string} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

/**
 * "table.c:88", or nothing if that is not known.
 * @param {Report} report @param {number} file @param {number} line
 */
export function formatPlace({ files }, file, line) {
  return file && line ? `${baseName(files[file].path)}:${line}` : "";
}
