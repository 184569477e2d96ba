// Numbers for people.

const grouped = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @param {number} number */
export function formatCount(number) {
  return grouped.format(number);
}

/** @param {number} part @param {number} whole */
export function formatPercent(part, whole) {
  const percent = whole ? (100 * part) / whole : 0;
  return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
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

/**
 * "1,234 samples (1.23 s)"
 * @param {Report} report @param {number} count
 */
export function formatAmount(report, count) {
  const unit = count === 1 ? report.unit.replace(/s$/, "") : report.unit;
  const time = report.nanosecondsEach * count;
  return `${formatCount(count)} ${unit}${time ? ` (${formatDuration(time)})` : ""}`;
}

/** @param {string} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}
