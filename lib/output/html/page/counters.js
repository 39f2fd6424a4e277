// What the GPUs' hardware counters show: the roofline, and the units over time.
import {chartFrame, columnChart, PLOT} from './charts.js';
import {html, legend, note, section, svg, withTip} from './dom.js';
import {asFlopRate, asPercent, asReal, asTime} from './units.js';

const PRECISIONS = {
  fp16: 'var(--copy)',
  fp32: 'var(--compute)',
  fp64: 'var(--communication)'
};

// Whole powers of ten around `values`, laid from `from` to `to`.
function decades(values, from, to) {
  const low = Math.floor(Math.log10(Math.min(...values)) - 0.1);
  const high = Math.ceil(Math.log10(Math.max(...values)) + 0.1);
  const powers =
      Array.from({length: high - low + 1}, (_, i) => 10 ** (low + i));
  return {
    place: (value) =>
        from + (Math.log10(value) - low) / (high - low) * (to - from),
    ticks: powers.filter((_, i) => i % Math.ceil(powers.length / 8) === 0),
    least: powers[0],
    most: powers[powers.length - 1],
  };
}

// Clocks differ a little from kernel to kernel, so it takes the highest peaks.
function roofsOf(rows) {
  const most = (some, key) => Math.max(0, ...some.map((row) => row[key] || 0));
  return Object.keys(PRECISIONS)
      .map((precision) => ({
             precision,
             flops: most(
                 rows.filter((row) => row.precision === precision),
                 'peak_flops_per_s'),
             bytes: most(rows, 'peak_bytes_per_s'),
           }))
      .filter((roof) => roof.flops > 0 && roof.bytes > 0);
}

export function rooflineSection({roofline}) {
  const rows =
      (roofline ||
       []).filter((row) => row.flops_per_byte > 0 && row.flops_per_s > 0);
  if (rows.length === 0) return null;
  const roofs = roofsOf(rows);
  const across = decades(
      [
        ...rows.map((row) => row.flops_per_byte),
        ...roofs.map((roof) => roof.flops / roof.bytes)
      ],
      PLOT.left, PLOT.right);
  const up = decades(
      [
        ...rows.map((row) => row.flops_per_s),
        ...roofs.map((roof) => roof.flops)
      ],
      PLOT.bottom, PLOT.top);
  const drawRoof = ({precision, flops, bytes}) => {
    const start = Math.max(across.least, up.least / bytes);
    const corners =
        [[start, start * bytes], [flops / bytes, flops], [across.most, flops]];
    return svg('polyline', {
      points: corners.map(([x, y]) => `${across.place(x)},${up.place(y)}`)
                  .join(' '),
      style: {stroke: PRECISIONS[precision], strokeWidth: 2, fill: 'none'}
    });
  };
  const drawKernel = (row) => withTip(
      svg('circle', {
        cx: across.place(row.flops_per_byte),
        cy: up.place(row.flops_per_s),
        r: 5,
        style: {fill: PRECISIONS[row.precision], stroke: 'var(--card)'}
      }),
      () =>
          [row.name,
           `${row.precision}: ${asFlopRate(row.flops_per_s)}, at ${
               asReal(row.flops_per_byte)} a byte`,
           row.roof && `${asPercent(row.roof_share)} of the ${row.roof} roof`,
  ]);
  const chart = chartFrame(
      'Roofline', {
        y: up.place,
        ticks: up.ticks,
        spell: (value) => asFlopRate(value).replace(/\.0+|FLOP\/s/g, '')
      },
      across.ticks.map((value) => [across.place(value), asReal(value)]),
      'FLOPs for each byte of DRAM', roofs.map(drawRoof), rows.map(drawKernel));
  const shown =
      Object.entries(PRECISIONS)
          .filter(([label]) => rows.some((row) => row.precision === label));
  return section(
      'roofline', 'Roofline',
      html(
          'div', {style: {maxWidth: '760px'}}, html('h3', {}, 'FLOP/s'), chart,
          legend(shown.map(([label, color]) => ({label, color})))),
      note(
          'Each dot is a kernel. The slope is what DRAM can feed, and the level what the SMs can compute without their tensor cores.'));
}

export function activitySection({activity}) {
  if (!activity || activity.length === 0) return null;
  const MOST_GPUS = 8;
  const gpus = new Map();
  for (const row of activity) {
    const key = `${
        row.rank === null ? `process ${row.pid}` :
                            `rank ${row.rank}`}, GPU ${row.device}`;
    gpus.set(key, [...gpus.get(key) || [], row]);
  }
  const units = [
    ['sm_active', 'SMs', 'var(--compute)'],
    ['tensor_active', 'Tensor cores', 'var(--other)'],
    ['dram_active', 'DRAM', 'var(--copy)'],
  ];
  const charts =
      [...gpus]
          .slice(0, MOST_GPUS)
          .map(
              ([gpu, rows]) => html(
                  'div', {class: 'side-by-side'},
                  units.filter(([key]) => rows.some((row) => row[key] !== null))
                      .map(([key, label, color]) => columnChart({
                             title: `${label} of ${gpu}`,
                             xTitle: 'since the start',
                             parts: [{label, color}],
                             spell: asPercent,
                             top: 1,
                             columns:
                                 rows.map((row) => ({
                                            label: asTime(row.start_ns),
                                            title: row[key] === null ?
                                                'No samples' :
                                                `From ${asTime(row.start_ns)}`,
                                            values: [row[key] || 0]
                                          })),
                           }))));
  return section(
      'activity', 'GPU units', charts,
      gpus.size > MOST_GPUS &&
          note(`These are the first ${MOST_GPUS} GPUs; see --rank.`));
}
