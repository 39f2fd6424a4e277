// The section "Steps": a heat map of ranks by steps (iterations of the main
// loop), below a chart of the steps' times. html/step_map.cc encodes the data.
//
// A `map` is {ranks, steps, scopes, omittedScopes, omittedRanks,
// hasOnlyDurations}. `ranks` and `steps` are the rows and the columns, as
// {blocks, blockSize}, where a block is its [first, last] number. A scope is
// {name, measures}, and the first scope is the whole step. Each of `measures`
// is a `series`: {measure, max, mean, maxRank, maxStep}, with arrays that have
// an entry for each cell. A time of -1 is unknown. The last three arrays exist
// only if a cell stands for several ranks or steps.
import {columnChart} from './charts.js';
import {dropdown, html, note, onThemeChange, section, svg} from './dom.js';
import {colorBar, heatCells, heatFrame, heatScale, pageTheme} from './heat_grid.js';
import {clamp, formatCount, formatTime, pluralize} from './units.js';

// The chart and the heat map share the width and the left and right edges, so
// that their columns line up.
const STEP_PLOT = {
  width: 1200,
  height: 150,
  left: 70,
  right: 1100,
  top: 10,
  bottom: 108
};

const MEASURE_TITLES = {
  work: 'host time outside communication',
  gpu: 'GPU time outside communication',
  total: 'elapsed time'
};

// A cell's excess is its time minus the median of its column. An excess below
// NOISE * step time is not coloured, and the colour scale extends to at least
// MIN_SCALE * step time, so that the map of a balanced job looks blank.
const NOISE = 0.01;
const MIN_SCALE = 0.1;

function gridOf({ranks, steps}) {
  const {left, right} = STEP_PLOT;
  const rows = ranks.blocks.length;
  const height = clamp(22 * rows, 110, 512);
  const columns = steps.blocks.length;
  return {left, top: 6, width: right - left, height, columns, rows};
}

// Returns text such as "rank 3" or "ranks 8-15".
function blockTitle(noun, [first, last]) {
  return first === last ? `${noun} ${first}` : `${noun}s ${first}-${last}`;
}

// Returns the times of a series, one for each cell. `fold`, which is 'max' or
// 'mean', says how the times in a cell of several ranks or steps are combined.
function timesOf(series, fold) {
  return series[fold] || series.max;
}

// Returns the known times in each column, in ascending order.
function sortedColumns(times, {columns, rows}) {
  return Array.from(
      {length: columns},
      (_, x) =>
          Array.from({length: rows}, (unused, y) => times[y * columns + x])
              .filter((ns) => ns >= 0)
              .sort((a, b) => a - b));
}

// Returns the lower median. With two ranks, the slower rank's excess is then
// the full difference between them, and not half of it.
function median(sorted) {
  return sorted[(sorted.length - 1) >> 1] ?? 0;
}

// Returns the time of each column's step on the rank where it took longest.
function stepTimes(map, fold) {
  const total = map.scopes[0].measures.find(({measure}) => measure === 'total');
  return sortedColumns(timesOf(total, fold), gridOf(map))
      .map((column) => column.at(-1) ?? 0);
}

// Returns how far each cell is above the median of its column: zero within the
// noise, and -1 if it is unknown.
function excessOf(map, series, fold) {
  const grid = gridOf(map);
  const times = timesOf(series, fold);
  const medians = sortedColumns(times, grid).map(median);
  const steps = stepTimes(map, fold);
  return times.map((ns, cell) => {
    const column = cell % grid.columns;
    const excess = ns - medians[column];
    return ns < 0 ? -1 : excess >= NOISE * steps[column] ? excess : 0;
  });
}

// Returns the series of `scope` in which the ranks differ most. Elapsed time
// includes waiting, so it is chosen only if there is no other series.
function mostImbalancedSeries(map, scope) {
  const weightOf = (series) => series.measure === 'total' ?
      -1 :
      excessOf(map, series, 'max').reduce((a, b) => a + Math.max(b, 0), 0);
  return scope.measures.reduce((a, b) => weightOf(b) > weightOf(a) ? b : a);
}

// Returns two lines for a cell: its rank and step, and its time. In a block, a
// maximum is attributed to the rank and step that had it.
function describeCell({map, series, fold, excess}, cell) {
  const {columns} = gridOf(map);
  const ns = timesOf(series, fold)[cell];
  const isMax = fold === 'max' && ns >= 0;
  const title = (noun, block, places) =>
      blockTitle(noun, isMax && places ? [places[cell], places[cell]] : block);
  const row = Math.floor(cell / columns);
  const rank = title('rank', map.ranks.blocks[row], series.maxRank);
  const step = title('step', map.steps.blocks[cell % columns], series.maxStep);
  const above =
      excess[cell] > 0 ? `, ${formatTime(excess[cell])} above the median` : '';
  const mean = series.mean && !isMax ? 'a mean of ' : '';
  return [
    `${rank}, ${step}`, ns < 0 ? 'not recorded' : mean + formatTime(ns) + above
  ];
}

function drawStepChart({map, fold}, noun) {
  const columns = stepTimes(map, fold).map((ns, i) => {
    const block = map.steps.blocks[i];
    return {
      label: `${block[0]}`,
      title: blockTitle('step', block),
      values: [ns]
    };
  });
  return columnChart({
    title: 'Step time, on the rank where it is longest',
    xTitle: noun,
    parts: [{label: 'Step time', color: 'var(--compute)'}],
    columns,
    format: formatTime,
    plot: STEP_PLOT
  });
}

function drawRankLabels(blocks, grid) {
  const rowHeight = grid.height / grid.rows;
  const stride = 2 ** Math.max(0, Math.ceil(Math.log2(16 / rowHeight)));
  const drawLabel = ([first], row) => row % stride === 0 &&
      svg('text', {
                    x: grid.left - 8,
                    y: grid.top + (row + 0.5) * rowHeight + 4,
                    'text-anchor': 'end'
                                      },
          String(first));
  const transform = `translate(14 ${grid.top + grid.height / 2}) rotate(-90)`;
  return [
    svg('text', {transform, 'text-anchor': 'middle'}, 'rank'),
    blocks.map(drawLabel)
  ];
}

function drawStepMap({map, series, fold, excess, showsExcess}) {
  const grid = gridOf(map);
  const theme = pageTheme();
  const values = showsExcess ? excess : timesOf(series, fold);
  const typicalStepNs = median(stepTimes(map, fold).sort((a, b) => a - b));
  const scale = heatScale(
      showsExcess ? [...values, MIN_SCALE * typicalStepNs] : values, false);
  return svg(
      'svg',
      {class: 'chart', viewBox: `0 0 ${STEP_PLOT.width} ${grid.height + 12}`},
      heatCells(values, grid, scale, theme, showsExcess),
      drawRankLabels(map.ranks.blocks, grid),
      colorBar(scale, formatTime, grid, theme));
}

// `cells` lists the cells that are above their column's median. Returns a
// sentence that names the rank with the most such cells, or '' unless that rank
// is above the median in more than max(3, 75% of all) columns.
function mostOftenAbove({map, series, fold}, cells) {
  const {columns} = gridOf(map);
  const counts = new Map();
  for (const cell of cells) {
    const title = fold === 'max' && series.maxRank ?
        `rank ${series.maxRank[cell]}` :
        blockTitle('rank', map.ranks.blocks[Math.floor(cell / columns)]);
    counts.set(title, (counts.get(title) || 0) + 1);
  }
  const [title, count] = [...counts].reduce((a, b) => b[1] > a[1] ? b : a);
  return count > Math.max(3, 0.75 * columns) ?
      ` Most often above it: ${title}, in ${count} of ${columns} columns.` :
      '';
}

// Describes the three cells that are furthest above the median, and the rank
// that is nearly always above it.
function largestExcess(state) {
  const {excess} = state;
  const cells = [...excess.keys()].filter((cell) => excess[cell] > 0);
  if (cells.length === 0)
    return 'No rank is above the median by 1% of a step\'s time.';
  const largest = cells.sort((a, b) => excess[b] - excess[a]).slice(0, 3);
  const describe = (cell) =>
      `${describeCell(state, cell)[0]} (+${formatTime(excess[cell])})`;
  return `Furthest above the median: ${largest.map(describe).join('; ')}.` +
      mostOftenAbove(state, cells);
}

// Returns the notes on how to read the map, and on what it aggregates or omits.
function stepMapNotes({map, series, fold, showsExcess}) {
  const {ranks, steps, omittedRanks, omittedScopes} = map;
  const blocks = [
    ranks.blockSize > 1 && `Each row is ${formatCount(ranks.blockSize)} ranks.`,
    steps.blockSize > 1 &&
        `Each column is ${formatCount(steps.blockSize)} steps.`,
    series.mean &&
        `A cell shows the ${fold === 'max' ? 'largest' : 'mean'} of its ` +
            'times, and is compared with the other cells of its column.',
  ];
  return [
    showsExcess && series.measure !== 'total' &&
        'A rank that is always slow is a colored row, and one that is slow ' +
            'now and then has single cells.',
    showsExcess &&
        'A cell is blank unless it is above the median of its step by 1% ' +
            'of the step\'s time.',
    series.measure === 'total' &&
        'Elapsed time includes waiting, so a rank with a long time may have ' +
            'waited for the one that is slow.',
    series.measure === 'work' &&
        'Host time leaves out MPI, NCCL and torch.distributed, and waiting ' +
            'for the GPU.',
    blocks.filter(Boolean).join(' '),
    series.max.includes(-1) && 'Grey cells were not recorded.',
    omittedRanks > 0 &&
        `Left out: ${pluralize(omittedRanks, 'rank', 'ranks')} that kept ` +
            'only totals.',
    map.hasOnlyDurations ?
        'The ranks kept only totals, so only the steps\' times are known.' :
        omittedScopes > 0 &&
            `Left out: ${pluralize(omittedScopes, 'scope', 'scopes')}. The ` +
                'menu has the longest and the most imbalanced.',
  ].filter(Boolean);
}

// `stepScope` is the scope whose instances are the steps, if --scope named one.
export function stepMapSection({stepMap: map, stepScope}) {
  if (!map) return null;
  // What the controls have selected, and `excess`, which follows from that.
  const state = {map, fold: 'max', showsExcess: true};
  const [chart, title, summary] = [html('div'), html('h3'), html('div')];
  const measureMenu = html('span');
  const readout = html('p', {'aria-live': 'polite', id: 'step-cell'});
  const frame = heatFrame(
      'Ranks by steps', () => gridOf(map), (cell) => describeCell(state, cell),
      readout);

  function redraw(change) {
    Object.assign(state, change);
    state.excess = excessOf(map, state.series, state.fold);
    chart.replaceChildren(
        drawStepChart(state, stepScope ? `instance of ${stepScope}` : 'step'));
    title.textContent =
        `${state.scopeTitle}: ${MEASURE_TITLES[state.series.measure]}${
            state.showsExcess ? ', above the median of the ranks' : ''}`;
    frame.replaceChildren(drawStepMap(state));
    readout.textContent = '';
    summary.replaceChildren(
        html('p', {id: 'step-excess'}, largestExcess(state)),
        ...stepMapNotes(state).map((text) => note(text)), readout);
  }

  const scopeTitles =
      map.scopes.map(({name}, i) => i === 0 ? 'Whole step' : name);
  function selectScope(index) {
    const {measures} = map.scopes[index];
    const series = mostImbalancedSeries(map, map.scopes[index]);
    measureMenu.replaceChildren(dropdown(
        'Time', measures.map(({measure}) => MEASURE_TITLES[measure]),
        (i) => redraw({series: measures[i]}), measures.indexOf(series)));
    redraw({series, scopeTitle: scopeTitles[index]});
  }

  selectScope(0);
  onThemeChange(() => redraw({}));
  return section(
      'steps', 'Steps',
      html(
          'div', {class: 'controls'},
          dropdown('Scope', scopeTitles, selectScope), measureMenu,
          dropdown(
              'Color', ['excess over the median', 'time'],
              (index) => redraw({showsExcess: index === 0})),
          map.scopes[0].measures.some((series) => series.mean) &&
              dropdown(
                  'Cells', ['largest', 'mean'],
                  (index) => redraw({fold: ['max', 'mean'][index]}))),
      html('div', {class: 'step-charts'}, chart, title, frame), summary);
}
