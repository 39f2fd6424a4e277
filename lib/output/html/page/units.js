// Formats numbers and labels in the same way as the terminal output, and
// computes axis ticks.

// Formats `value` in the largest unit that fits, where each of `units` is
// `step` times the previous one. Shows three significant digits, but no
// decimals in the smallest unit.
function withUnit(value, step, units) {
  let unit = 0;
  for (; Math.abs(value) >= step - 0.5 && unit + 1 < units.length; unit++)
    value /= step;
  let decimals = Math.abs(value) >= 9.995 ? 1 : 2;
  if (unit === 0 || Math.abs(value) >= 99.95) decimals = 0;
  return `${value.toFixed(decimals)} ${units[unit]}`;
}

export function formatTime(ns) {
  const hours = ns / 3600e9;
  if (Math.abs(hours) >= 2) return withUnit(hours * 1000, 1000, ['', 'h']);
  return withUnit(ns, 1000, ['ns', 'us', 'ms', 's']);
}

export function formatBytes(bytes) {
  return withUnit(bytes, 1024, ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB']);
}

export function formatFlopRate(flops) {
  return withUnit(
      flops, 1000,
      ['', 'k', 'M', 'G', 'T', 'P'].map((size) => `${size}FLOP/s`));
}

export function formatPercent(share) {
  return `${(100 * share).toFixed(1)}%`;
}

export function formatCount(count) {
  return Math.round(count).toLocaleString('en-US');
}

export function formatReal(value) {
  return String(Number(value.toPrecision(6)));
}

// Names the GPU of a report's row, as in "rank 3, GPU 0".
export function gpuTitle({rank, pid, device}) {
  return `${rank === null ? `process ${pid}` : `rank ${rank}`}, GPU ${device}`;
}

export function pluralize(count, singular, plural) {
  return `${formatCount(count)} ${count === 1 ? singular : plural}`;
}

// Formats a point in time, with enough decimals to distinguish it from a time
// `step` nanoseconds later. The unit is chosen for `largest`, so that all
// labels of an axis can share it.
export function formatTimestamp(ns, step, largest = ns) {
  const power =
      Math.min(3, Math.floor(Math.log10(Math.max(Math.abs(largest), 1)) / 3));
  const decimals =
      Math.max(0, 3 * power - Math.floor(Math.log10(Math.max(step, 1))));
  return `${(ns / 1000 ** power).toFixed(decimals)} ${
          ['ns', 'us', 'ms', 's'][power]}`;
}

// Returns {step, values}: up to about `maxTicks` round values between `from`
// and `to`. The step is 1, 2 or 5 times a power of ten, and at least `minStep`.
export function niceTicks(from, to, maxTicks, minStep = 0) {
  const rough = Math.max((to - from) / maxTicks, minStep, Number.MIN_VALUE);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => power * factor >= rough);
  const values = [];
  for (let i = 0; i <= maxTicks; i++)
    values.push((Math.ceil(from / step) + i) * step);
  return {step, values: values.filter((value) => value <= to)};
}

export function clamp(value, min, max) {
  return Math.max(min, Math.min(value, max));
}
