// Numbers as the terminal shows them, and the ticks of axes.

function scaled(value, step, units) {
  let unit = 0;
  for (; Math.abs(value) >= step - 0.5 && unit + 1 < units.length; unit++)
    value /= step;
  const size = Math.abs(value);
  return `${
      value.toFixed(
          unit === 0 || size >= 99.95 ? 0 :
              size >= 9.995           ? 1 :
                                        2)} ${units[unit]}`;
}

export function asTime(ns) {
  return scaled(ns, 1000, ['ns', 'us', 'ms', 's']);
}

export function asBytes(bytes) {
  return scaled(bytes, 1024, ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB']);
}

export function asFlopRate(flops) {
  return scaled(
      flops, 1000,
      ['', 'k', 'M', 'G', 'T', 'P'].map((size) => `${size}FLOP/s`));
}

export function asPercent(share) {
  return `${(100 * share).toFixed(1)}%`;
}

export function asCount(count) {
  return Math.round(count).toLocaleString('en-US');
}

export function asReal(value) {
  return String(Number(value.toPrecision(6)));
}

export function counted(count, one, many) {
  return `${asCount(count)} ${count === 1 ? one : many}`;
}

// A moment, with the digits that tell it from one `step` later.
export function asMoment(ns, step, largest = ns) {
  const power =
      Math.min(3, Math.floor(Math.log10(Math.max(Math.abs(largest), 1)) / 3));
  const decimals =
      Math.max(0, 3 * power - Math.floor(Math.log10(Math.max(step, 1))));
  return `${(ns / 1000 ** power).toFixed(decimals)} ${
          ['ns', 'us', 'ms', 's'][power]}`;
}

// At most about `most` round values from `from` to `to`.
export function ticksOf(from, to, most, leastStep = 0) {
  const rough = Math.max((to - from) / most, leastStep, Number.MIN_VALUE);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => power * factor >= rough);
  const values = [];
  for (let i = 0; i <= most; i++)
    values.push((Math.ceil(from / step) + i) * step);
  return {step, values: values.filter((value) => value <= to)};
}

export function clamp(value, least, most) {
  return Math.max(least, Math.min(value, most));
}
