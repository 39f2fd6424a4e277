// The tree of POP's metrics, and the ranks side by side.
import {columnChart} from './charts.js';
import {USES} from './courses.js';
import {html, meter, note, section} from './dom.js';
import {asPercent, asTime} from './units.js';

// Each metric's title, and those that it is the product of.
const METRICS = {
  hybrid_parallel: ['MPI and OpenMP', ['parallel', 'openmp_parallel']],
  parallel: ['MPI parallel efficiency', ['load_balance', 'communication']],
  load_balance: ['Load balance', []],
  communication: ['Communication', []],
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

export function efficiencySection({efficiency, efficiencyNotes}) {
  if (!efficiency || efficiency.length === 0) return null;
  const factorsOf = (row) => efficiency.filter(
      (other) => METRICS[row.metric][1].includes(other.metric));
  const branch = (row) => html(
      'li', {},
      html(
          'div', {class: 'metric'},
          html(
              'div', {}, METRICS[row.metric][0],
              html(
                  'div', {class: 'note'},
                  factorsOf(row).length > 0 ?
                      `the product of those below, over ${
                          asTime(row.elapsed_ns)}` :
                      `lost when ${row.meaning}`)),
          meter(row.value), html('strong', {}, asPercent(row.value))),
      factorsOf(row).length > 0 && html('ul', {}, factorsOf(row).map(branch)));
  const roots = efficiency.filter(
      (row) => !efficiency.some((other) => factorsOf(other).includes(row)));
  return section(
      'efficiency', 'Efficiency',
      html(
          'div', {class: 'side-by-side'},
          roots.map((row) => html('ul', {class: 'tree'}, branch(row)))),
      efficiencyNotes.map((text) => note(text)));
}

function gpuColumns(gpus) {
  const byRank = gpus.every((gpu) => gpu.rank !== null) &&
      new Set(gpus.map((gpu) => gpu.rank)).size === gpus.length;
  return columnChart({
    title: 'Each GPU, from its first work to its last',
    xTitle: byRank ? 'rank' : 'GPU',
    parts: USES,
    spell: asTime,
    columns: gpus.map(
        (gpu) => ({
          label: String(
              byRank                ? gpu.rank :
                  gpu.rank === null ? gpu.device :
                                      `${gpu.rank}:${gpu.device}`),
          title: `${
              gpu.rank === null ? `process ${gpu.pid}` :
                                  `rank ${gpu.rank}`}, GPU ${gpu.device}`,
          values: [
            gpu.busy_ns - gpu.exposed_comm_ns - gpu.exposed_copy_ns,
            gpu.exposed_comm_ns, gpu.exposed_copy_ns, gpu.idle_ns
          ],
        })),
  });
}

function rankColumns(title, rows, key, color) {
  return rows.length > 1 && rows.some((row) => row[key] > 0) && columnChart({
           title,
           xTitle: 'rank',
           parts: [{label: title, color}],
           spell: asTime,
           columns: rows.map((row) => ({
                               label: String(row.rank),
                               title: `rank ${row.rank}`,
                               values: [row[key]]
                             })),
         });
}

export function ranksSection({gpus, waits, loads}) {
  if (!gpus) return null;
  const stepped = loads.filter(
      (load, i) => load.rank !== null && load.mean_step_ns !== null &&
          (i === 0 || loads[i - 1].rank !== load.rank));
  const charts = [
    gpus.length > 1 && gpuColumns(gpus),
    rankColumns('Made others wait', waits, 'caused_ns', 'var(--bad)'),
    rankColumns('Waited for others', waits, 'wait_ns', 'var(--communication)'),
    rankColumns('Mean step', stepped, 'mean_step_ns', 'var(--compute)'),
  ].filter(Boolean);
  if (charts.length === 0) return null;
  const late = loads.find((load) => load.straggler && load.rank !== null);
  return section(
      'ranks', gpus.length > 1 && gpus[0].rank === null ? 'GPUs' : 'Ranks',
      late &&
          html(
              'p', {style: {marginBottom: '10px'}},
              `Rank ${late.rank} is the straggler.`),
      html('div', {class: 'side-by-side pairs'}, charts));
}
