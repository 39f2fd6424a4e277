// The sections "Efficiency" and "Ranks". The first shows the efficiency metrics
// of the POP (Performance Optimisation and Productivity) model as a tree. The
// second compares the ranks or GPUs of the job in column charts.
import {columnChart} from './charts.js';
import {html, meter, note, section} from './dom.js';
import {GPU_STATES} from './time_series.js';
import {formatPercent, formatTime, gpuTitle} from './units.js';

// Each metric's title, and the metrics that it is the product of.
const METRICS = {
  hybrid_parallel: ['MPI and OpenMP', ['parallel', 'openmp_parallel']],
  parallel: ['MPI parallel efficiency', ['load_balance', 'communication']],
  load_balance: ['Load balance', []],
  communication: ['Communication', ['serialization', 'transfer']],
  serialization: ['Serialization', []],
  transfer: ['Transfer', []],
  openmp_parallel: ['OpenMP parallel efficiency', []],
  gpu_parallel: [
    'GPU parallel efficiency',
    ['gpu_load_balance', 'gpu_communication', 'gpu_orchestration']
  ],
  gpu_load_balance: ['Load balance', []],
  gpu_communication: ['Communication', []],
  gpu_orchestration: ['Orchestration', []],
  gpu_offload: ['Host offload efficiency', []],
};

// `efficiency` has the rows of the report of that name, one per metric. A root
// of the tree is a metric that is not a factor of another.
export function efficiencySection({efficiency, efficiencyNotes}) {
  if (!efficiency || efficiency.length === 0) return null;
  const factorsOf = (row) => efficiency.filter(
      (other) => METRICS[row.metric][1].includes(other.metric));
  const drawMetric = (row) => html(
      'li', {},
      html(
          'div', {class: 'metric'},
          html(
              'div', {}, METRICS[row.metric][0],
              html(
                  'div', {class: 'note'},
                  factorsOf(row).length > 0 ?
                      `the product of the metrics below, over ${
                          formatTime(row.elapsed_ns)}` :
                      `reduced when ${row.meaning}`)),
          meter(row.value), html('strong', {}, formatPercent(row.value))),
      factorsOf(row).length > 0 &&
          html('ul', {}, factorsOf(row).map(drawMetric)));
  const roots = efficiency.filter(
      (row) => !efficiency.some((other) => factorsOf(other).includes(row)));
  return section(
      'efficiency', 'Efficiency',
      html(
          'div', {class: 'side-by-side'},
          roots.map((row) => html('ul', {class: 'tree'}, drawMetric(row)))),
      efficiencyNotes.map((text) => note(text)));
}

// Draws a column for each row of the report "devices", with a layer for each of
// GPU_STATES. Exposed time is communication or copying that no computation
// overlaps. Columns are labelled by rank alone if each rank has one GPU.
function gpuChart(gpus) {
  const byRank = gpus.every((gpu) => gpu.rank !== null) &&
      new Set(gpus.map((gpu) => gpu.rank)).size === gpus.length;
  const labelOf = ({rank, device}) => byRank ? rank :
      rank === null                          ? device :
                                               `${rank}:${device}`;
  const columns = gpus.map((gpu) => {
    const {exposed_comm_ns: commNs, exposed_copy_ns: copyNs} = gpu;
    const values = [gpu.busy_ns - commNs - copyNs, commNs, copyNs, gpu.idle_ns];
    return {label: String(labelOf(gpu)), title: gpuTitle(gpu), values};
  });
  const title = 'Time of each GPU, from its first work to its last';
  const xTitle = byRank ? 'rank' : 'GPU';
  return columnChart(
      {title, xTitle, parts: GPU_STATES, format: formatTime, columns});
}

// Draws a chart of row[key], a time, for `rows`, which has one row per rank.
// Returns false if there is only one rank, or if no value is positive.
function rankChart(title, rows, key, color) {
  if (rows.length < 2 || !rows.some((row) => row[key] > 0)) return false;
  const columns = rows.map(
      ({rank, [key]: ns}) =>
          ({label: `${rank}`, title: `rank ${rank}`, values: [ns]}));
  const parts = [{label: title, color}];
  return columnChart(
      {title, xTitle: 'rank', parts, format: formatTime, columns});
}

// `gpus`, `waits` and `ranks` are the rows of the reports "devices",
// "waits-ranks" (the time that each rank waited, and made others wait) and
// "ranks" (the time of each rank's steps, which are iterations of the main
// loop), in that order. The straggler is the rank that the others wait for.
export function ranksSection({gpus, waits, ranks}) {
  if (!gpus) return null;
  // A rank may have several rows; only its first is used.
  const withSteps = ranks.filter(
      (row, i) => row.rank !== null && row.mean_step_ns !== null &&
          (i === 0 || ranks[i - 1].rank !== row.rank));
  const charts = [
    gpus.length > 1 && gpuChart(gpus),
    rankChart(
        'Waiting caused in other ranks', waits, 'caused_ns', 'var(--bad)'),
    rankChart(
        'Time waiting for other ranks', waits, 'wait_ns',
        'var(--communication)'),
    rankChart('Mean step time', withSteps, 'mean_step_ns', 'var(--compute)'),
  ].filter(Boolean);
  if (charts.length === 0) return null;
  const straggler = ranks.find((row) => row.straggler && row.rank !== null);
  return section(
      'ranks', gpus.length > 1 && gpus[0].rank === null ? 'GPUs' : 'Ranks',
      straggler &&
          html(
              'p', {style: {marginBottom: '10px'}},
              `Rank ${straggler.rank} is the straggler.`),
      html('div', {class: 'side-by-side pairs'}, charts));
}
