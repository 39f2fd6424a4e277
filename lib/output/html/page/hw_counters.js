// The sections that show GPU hardware counters: "Roofline", and "GPU units",
// which charts the activity of the SMs, tensor cores and DRAM over time.
import {chartFrame, columnChart, PLOT} from './charts.js';
import {html, legend, note, section, svg, withTooltip} from './dom.js';
import {formatFlopRate, formatPercent, formatReal, formatTime, gpuTitle} from './units.js';

const PRECISION_COLORS = {
  fp16: 'var(--copy)',
  fp32: 'var(--compute)',
  fp64: 'var(--communication)',
  unknown: 'var(--other)'
};

// Returns a logarithmic scale that extends to the powers of ten around
// `values`. position(value) maps them to the coordinates `from` to `to`.
function logScale(values, from, to) {
  const low = Math.floor(Math.log10(Math.min(...values)) - 0.1);
  const high = Math.ceil(Math.log10(Math.max(...values)) + 0.1);
  const powers =
      Array.from({length: high - low + 1}, (_, i) => 10 ** (low + i));
  return {
    position: (value) =>
        from + (Math.log10(value) - low) / (high - low) * (to - from),
    ticks: powers.filter((_, i) => i % Math.ceil(powers.length / 8) === 0),
    min: powers[0],
    max: powers[powers.length - 1],
  };
}

// Returns the peak FLOP/s and bytes/s for each precision. Peaks depend on the
// clock rate, which varies slightly between kernels, so the highest are used.
function roofsOf(rows) {
  const max = (list, key) => Math.max(0, ...list.map((row) => row[key] || 0));
  const bytes = max(rows, 'peak_bytes_per_s');
  const roofs = Object.keys(PRECISION_COLORS).map((precision) => {
    const kernels = rows.filter((row) => row.precision === precision);
    return {precision, flops: max(kernels, 'peak_flops_per_s'), bytes};
  });
  return roofs.filter((roof) => roof.flops > 0 && bytes > 0);
}

// `roofline` has the rows of the report of that name, one per kernel. Each is a
// dot at its FLOPs per byte and its FLOP/s, under a roof for each precision.
export function rooflineSection({roofline}) {
  const isPlottable = (row) => row.flops_per_byte > 0 && row.flops_per_s > 0;
  const rows = (roofline || []).filter(isPlottable);
  if (rows.length === 0) return null;
  const roofs = roofsOf(rows);
  // The axes cover every kernel, and the ridge point of every roof.
  const points = [
    ...rows.map((row) => [row.flops_per_byte, row.flops_per_s]),
    ...roofs.map((roof) => [roof.flops / roof.bytes, roof.flops]),
  ];
  const xScale = logScale(points.map(([x]) => x), PLOT.left, PLOT.right);
  const yScale = logScale(points.map(([, y]) => y), PLOT.bottom, PLOT.top);
  // roof(x) = min(x * peak bytes/s, peak FLOP/s), where x is FLOPs per byte.
  const drawRoof = ({precision, flops, bytes}) => {
    const start = Math.max(xScale.min, yScale.min / bytes);
    const corners =
        [[start, start * bytes], [flops / bytes, flops], [xScale.max, flops]];
    return svg('polyline', {
      points:
          corners.map(([x, y]) => `${xScale.position(x)},${yScale.position(y)}`)
              .join(' '),
      style: {stroke: PRECISION_COLORS[precision], strokeWidth: 2, fill: 'none'}
    });
  };
  const drawKernel = (row) => withTooltip(
      svg('circle', {
        cx: xScale.position(row.flops_per_byte),
        cy: yScale.position(row.flops_per_s),
        r: 5,
        style: {fill: PRECISION_COLORS[row.precision], stroke: 'var(--card)'}
      }),
      () =>
          [row.name,
           `${row.precision}: ${formatFlopRate(row.flops_per_s)}, at ${
               formatReal(row.flops_per_byte)} FLOPs per byte`,
           row.roof &&
               `${formatPercent(row.roof_share)} of the ${row.roof} roof`,
  ]);
  const chart = chartFrame(
      'Roofline', {
        y: yScale.position,
        ticks: yScale.ticks,
        format: (value) => formatFlopRate(value).replace(/\.0+|FLOP\/s/g, '')
      },
      xScale.ticks.map((value) => [xScale.position(value), formatReal(value)]),
      rows.some((row) => row.declared) ? 'FLOPs per byte' :
                                         'FLOPs per byte of DRAM traffic',
      roofs.map(drawRoof), rows.map(drawKernel));
  const legendEntries =
      Object.entries(PRECISION_COLORS)
          .filter(([label]) => rows.some((row) => row.precision === label));
  return section(
      'roofline', 'Roofline',
      html(
          'div', {style: {maxWidth: '760px'}}, html('h3', {}, 'FLOP/s'), chart,
          legend(legendEntries.map(([label, color]) => ({label, color})))),
      note(
          'Each dot is a kernel, or a scope that declares its work. ' +
          'The sloped line is the limit of DRAM ' +
          'bandwidth. The horizontal line is the peak rate of the SMs without ' +
          'tensor cores.'));
}

// `activity` has the rows of the report of that name, one per GPU and time bin.
// A value is the fraction of the bin in which the unit was active, or null
// without samples.
export function activitySection({activity}) {
  if (!activity || activity.length === 0) return null;
  const MAX_GPUS = 8;
  const gpus = new Map();
  for (const row of activity)
    gpus.set(gpuTitle(row), [...gpus.get(gpuTitle(row)) || [], row]);
  const units = [
    ['sm_active', 'SMs', 'var(--compute)'],
    ['tensor_active', 'Tensor cores', 'var(--other)'],
    ['dram_active', 'DRAM', 'var(--copy)'],
  ];
  const drawChart = (gpu, rows, [key, label, color]) => {
    const columns = rows.map((row) => {
      const start = formatTime(row.start_ns);
      const title = row[key] === null ? 'No samples' : `From ${start}`;
      return {label: start, title, values: [row[key] || 0]};
    });
    return rows.some((row) => row[key] !== null) && columnChart({
             title: `${label} of ${gpu}`,
             xTitle: 'time since the start',
             parts: [{label, color}],
             format: formatPercent,
             top: 1,
             columns,
           });
  };
  const drawGpu = ([gpu, rows]) => html(
      'div', {class: 'side-by-side'},
      units.map((unit) => drawChart(gpu, rows, unit)));
  const charts = [...gpus].slice(0, MAX_GPUS).map(drawGpu);
  return section(
      'activity', 'GPU units', charts,
      gpus.size > MAX_GPUS &&
          note(`Showing the first ${
              MAX_GPUS} GPUs; use --rank to select others.`));
}
