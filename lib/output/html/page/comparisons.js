// The charts on the pages of `gpuprof diff` and `gpuprof scaling`.
// html/comparison_pages.cc encodes the data.
import {lineChart} from './charts.js';
import {html, legend, note, section, svg} from './dom.js';
import {formatPercent, formatTime} from './units.js';

const CHANGES = [
  {label: 'Slower, or new', color: 'var(--bad)'},
  {label: 'Faster, or removed', color: 'var(--compute)'},
  {label: 'Within the noise', color: 'var(--host)'},
];

// Draws a bar for each change: to the right if it is slower, and to the left if
// it is faster. `diff` has rows of the table of `gpuprof diff`, in which
// noise_ns is the change that noise alone could explain.
export function diffSection({diff}) {
  if (!diff || diff.length === 0) return null;
  const changeOf = (row) => row.after_ns - row.before_ns;
  const maxNs =
      Math.max(1, ...diff.map((row) => Math.abs(changeOf(row)) + row.noise_ns));
  const x = (ns) => `${50 + 49 * ns / maxNs}%`;
  const line = (x1, y1, x2, y2, color) =>
      svg('line', {x1, y1, x2, y2, style: {stroke: `var(--${color})`}});
  const rows = diff.map((row) => {
    const ns = changeOf(row);
    const sign = ns > 0 ? '+' : '';
    const {color} = CHANGES[row.verdict === 'same' ? 2 : ns > 0 ? 0 : 1];
    return html(
        'div', {class: 'change'},
        html(
            'div', {class: 'ellipsis', title: row.name},
            html('span', {class: 'label'}, `${row.kind} `), row.name),
        svg('svg', {'aria-hidden': true}, line('50%', 0, '50%', 24, 'border'),
            svg('rect', {
              x: x(Math.min(ns, 0)),
              y: 4,
              width: `${49 * Math.abs(ns) / maxNs}%`,
              height: 16,
              style: {fill: color}
            }),
            row.noise_ns !== null &&
                line(
                    x(ns - row.noise_ns), 12, x(ns + row.noise_ns), 12,
                    'text')),
        html(
            'div', {}, `${sign}${formatTime(ns)}`,
            row.change !== null && ` (${sign}${formatPercent(row.change)})`,
            html('span', {class: 'label'}, ` ${row.verdict}`)));
  });
  return section(
      'changes', 'The largest changes', rows, legend(CHANGES),
      note('The thin line shows the range of noise around each change.'));
}

// Draws speed-up, efficiency and time against the size of the run (its ranks,
// GPUs or threads), and the self time (the time outside nested scopes) of the
// scopes that scale worst. `runs` has a row per size, smallest first. `scopes`
// lists the scopes, worst first, and `times` has a row per scope and size.
// `weak` is true for weak scaling.
export function scalingSection({scaling}) {
  if (!scaling) return null;
  const {runs, scopes, times, weak} = scaling;
  const sizes = runs.map((run) => run.size);
  const common = {sizes, xTitle: runs[0].unit};
  const measured = (key) => ({
    label: 'Measured',
    color: 'var(--compute)',
    values: runs.map((run) => run[key])
  });
  const ideal = (values) =>
      ({label: 'Ideal', color: 'var(--muted)', dash: '6 5', values});
  const serialFraction = runs[0].fitted_serial_fraction;
  // Amdahl's law: the time at `size`, as a fraction of the time at size 1.
  const amdahl = (size) => serialFraction + (1 - serialFraction) / size;
  const fitted = serialFraction === null ? [] : [{
    label: `Amdahl, ${formatPercent(serialFraction)} serial`,
    color: 'var(--bad)',
    dash: '2 4',
    values: sizes.map((size) => amdahl(sizes[0]) / amdahl(size)),
  }];
  const colors = ['bad', 'compute', 'copy', 'other', 'communication'];
  const lines = scopes.slice(0, colors.length).map((scope, i) => {
    const isOfScope = (row) => ['kind', 'domain', 'name'].every(
        (key) => row[key] === scope[key]);
    const values = times.filter(isOfScope).map((row) => row.self_ns);
    return {label: scope.name, color: `var(--${colors[i]})`, values};
  });
  const charts = [
    lineChart({
      ...common,
      title: weak ? 'Scaled speedup' : 'Speedup',
      log: true,
      format: (value) => `${Number(value.toFixed(2))}x`,
      lines: [
        measured('speedup'), ideal(runs.map((run) => run.ideal_speedup)),
        ...fitted
      ]
    }),
    lineChart({
      ...common,
      title: 'Efficiency',
      format: (value) => `${Math.round(100 * value)}%`,
      lines: [measured('efficiency'), ideal(sizes.map(() => 1))]
    }),
    lineChart({
      ...common,
      title: 'Time',
      format: formatTime,
      lines: [
        measured('elapsed_ns'),
        ideal(runs.map(
            (run) => runs[0].elapsed_ns / (weak ? 1 : run.ideal_speedup)))
      ]
    }),
    lines.length > 0 && lineChart({
      ...common,
      title: 'What does not scale',
      format: formatTime,
      lines
    }),
  ];
  return section(
      'scaling', 'Scaling', html('div', {class: 'side-by-side pairs'}, charts));
}
