// The section "Traffic": a heat map of the bytes or transfers between each pair
// of endpoints (ranks, nodes, GPUs or the host). html/heat_maps.cc encodes the
// data. The SVG uses no style sheet, so that it can be saved as a file.
//
// A `map` is {title, endpoints, blockSize, bytes, transfers, notes}. `bytes`
// and `transfers` are square grids in row-major order, with a row per source.
// If blockSize > 1, each entry of `endpoints` stands for that many consecutive
// ones.
import {cssVariable, dropdown, html, note, onThemeChange, pointerPosition, section, svg, withTooltip} from './dom.js';
import {clamp, formatBytes, formatCount, pluralize} from './units.js';

// The grid's position and the image's width in SVG units, and the number of
// distinct colours in the scale.
const HEAT = {
  left: 96,
  top: 64,
  width: 720,
  levels: 48
};
// The colours of a saved SVG, whatever the theme of the page.
const EXPORT_THEME = {
  foreground: '#1b1f27',
  emptyCell: '#f3f4f7',
  background: '#fff',
  dark: false
};

function gridSizeOf(map) {
  return clamp(64 * map.endpoints.length, 192, 512);
}

function imageHeightOf(map) {
  return HEAT.top + gridSizeOf(map) + 16;
}

// Returns the colour for `level`, from 0 to 1. Brightness is monotonic, so the
// map is also readable in greyscale. In both themes, a higher level has more
// contrast with the background.
function heatColor(level, dark) {
  const stops = [
    [235, 214, 80], [110, 196, 105], [36, 152, 142], [50, 96, 150],
    dark ? [84, 70, 150] : [58, 18, 96]
  ];
  const index = (dark ? 1 - level : level) * (stops.length - 1);
  const low = Math.min(Math.floor(index), stops.length - 2);
  return `rgb(${
      stops[low].map(
          (value, i) => Math.round(
              value + (stops[low + 1][i] - value) * (index - low)))})`;
}

// Returns the conversions between values and levels from 0 to 1, and the levels
// that the colour bar labels. `log` selects a logarithmic scale.
function heatScale(values, log) {
  const max = values.reduce((a, b) => Math.max(a, b), 0);
  const min =
      log ? values.reduce((a, b) => b > 0 ? Math.min(a, b) : a, max) : 0;
  return {
    levelOf: (value) => max === min ? 1 :
        log ? Math.log(value / min) / Math.log(max / min) :
              value / max,
    valueAt: (level) =>
        log && min > 0 ? min * (max / min) ** level : max * level,
    ticks: max === min ? [1] : [0, 0.25, 0.5, 0.75, 1],
  };
}

// Draws the cells with one <path> per colour, merging runs of equal cells in a
// row, which keeps the SVG small. Cells of zero are not drawn, and cells of
// unknown size (negative values) are grey.
function heatCells(values, side, scale, dark) {
  const stepOf = (value) => value === 0 ? null :
      value < 0                         ? -1 :
                  Math.round(scale.levelOf(value) * HEAT.levels);
  const paths = new Map();
  for (let y = 0; y < side; y++) {
    for (let x = 0, end = 1; x < side; x = end++) {
      const step = stepOf(values[y * side + x]);
      while (end < side && stepOf(values[y * side + end]) === step) end++;
      if (step !== null)
        paths.set(step, `${paths.get(step) || ''}M${x} ${y}H${end}v1H${x}z`);
    }
  }
  return [...paths].map(
      ([step, d]) => svg(
          'path',
          {d, fill: step < 0 ? '#999' : heatColor(step / HEAT.levels, dark)}));
}

// Returns the titles and labels of both axes, for a grid that is `size` units
// wide. Labels are thinned out so that they do not overlap, at about 8 units
// per character.
function heatAxes(endpoints, size) {
  const hasRanks = endpoints.every((end) => /^rank\d+$/.test(end));
  const labels = endpoints.map(
      (end) => hasRanks   ? end.slice(4) :
          end.length > 11 ? `\u2026${end.slice(-10)}` :
                            end);
  const maxLabels =
      size / (8 * Math.max(...labels.map((label) => label.length)) + 12);
  const labelStride =
      2 ** Math.max(0, Math.ceil(Math.log2(endpoints.length / maxLabels)));
  const center = (index) => (index + 0.5) * size / endpoints.length;
  const suffix = hasRanks ? ' rank' : '';
  const text = (x, y, anchor, label) =>
      svg('text', {x, y, 'text-anchor': anchor}, label);
  const drawLabels = (label, i) => {
    const above = text(HEAT.left + center(i), HEAT.top - 7, 'middle', label);
    return [above, text(HEAT.left - 6, HEAT.top + center(i) + 4, 'end', label)];
  };
  return [
    text(HEAT.left + size / 2, HEAT.top - 26, 'middle', `To${suffix}`),
    svg('text', {
      transform:
          `translate(${hasRanks ? 52 : 10} ${HEAT.top + size / 2}) rotate(-90)`,
      'text-anchor': 'middle'
    },
        `From${suffix}`),
    labels.map((label, i) => i % labelStride === 0 && drawLabels(label, i)),
  ];
}

function colorBar(scale, format, size, dark) {
  const x = HEAT.left + size + 16;
  const height = size / (HEAT.levels + 1);
  return [
    Array.from(
        {length: HEAT.levels + 1},
        (_, step) => svg('rect', {
          x,
          y: HEAT.top + (HEAT.levels - step) * height,
          width: 14,
          height,
          'shape-rendering': 'crispEdges',
          fill: heatColor(
              scale.ticks.length === 1 ? 1 : step / HEAT.levels, dark),
        })),
    scale.ticks.map(
        (level) => svg(
            'text', {x: x + 20, y: HEAT.top + 9 + (1 - level) * (size - 10)},
            format(scale.valueAt(level)))),
  ];
}

// Returns the whole <svg>. `measure` is 'bytes' or 'transfers', and the second
// argument is a theme like EXPORT_THEME.
function drawHeatMap(
    {map, measure, log}, {foreground, emptyCell, background, dark}) {
  const side = map.endpoints.length;
  const size = gridSizeOf(map);
  const height = imageHeightOf(map);
  const scale = heatScale(map[measure], log);
  const title = `${map.title}: ${measure}${log ? ', log scale' : ''}${
      map.blockSize > 1 ? `, in blocks of ${map.blockSize}` : ''}`;
  return svg(
      'svg', {
        viewBox: `0 0 ${HEAT.width} ${height}`,
        fill: foreground,
        'font-family': 'sans-serif',
        'font-size': 13
      },
      svg('rect', {width: HEAT.width, height, fill: background}),
      svg('text', {x: HEAT.left, y: 16, 'font-weight': 600}, title),
      svg('g', {
        transform: `translate(${HEAT.left} ${HEAT.top}) scale(${size / side})`,
        'shape-rendering': side > 256 ? 'auto' : 'crispEdges'
      },
          svg('rect', {width: side, height: side, fill: emptyCell}),
          heatCells(map[measure], side, scale, dark)),
      heatAxes(map.endpoints, size),
      colorBar(
          scale, measure === 'bytes' ? formatBytes : formatCount, size, dark));
}

function saveHeatMap(state) {
  const drawing = drawHeatMap(state, EXPORT_THEME);
  drawing.setAttribute('width', HEAT.width);
  drawing.setAttribute('height', imageHeightOf(state.map));
  const href = URL.createObjectURL(new Blob(
      [new XMLSerializer().serializeToString(drawing)],
      {type: 'image/svg+xml'}));
  html('a', {
    href,
    download: `${state.map.title} ${state.measure}.svg`.replace(/[^\w.]+/g, '-')
  }).click();
}

// Returns two lines for a cell: its endpoints and its traffic. cell = source *
// number of endpoints + destination.
function describeCell(map, cell) {
  const side = map.endpoints.length;
  const end = (index) =>
      map.endpoints[index] + (map.blockSize > 1 ? `'s block` : '');
  const bytes =
      map.bytes[cell] < 0 ? 'unknown bytes' : formatBytes(map.bytes[cell]);
  return [
    `${end(Math.floor(cell / side))} to ${end(cell % side)}`,
    `${bytes} in ${pluralize(map.transfers[cell], 'transfer', 'transfers')}`
  ];
}

// Returns the totals, a table of the ten largest cells, and the notes.
function largestCells({map, measure}) {
  const values = map[measure];
  const used = [...values.keys()].filter((cell) => map.transfers[cell] > 0);
  const sum = (column) =>
      used.reduce((total, cell) => total + Math.max(map[column][cell], 0), 0);
  const hasUnknown = map.bytes.some((bytes) => bytes < 0);
  const drawCell = (text) => html('td', {class: 'text'}, text);
  const largest = used.sort((a, b) => values[b] - values[a]).slice(0, 10);
  const rows = largest.map(
      (cell) => html('tr', {}, describeCell(map, cell).map(drawCell)));
  return [
    html(
        'p', {},
        `${hasUnknown ? 'At least ' : ''}${formatBytes(sum('bytes'))} in ${
            pluralize(sum('transfers'), 'transfer', 'transfers')}, ` +
            `over ${formatCount(used.length)} of ${
                formatCount(values.length)} pairs. The largest are:`),
    html('div', {class: 'scroll'}, html('table', {}, html('tbody', {}, rows))),
    note(
        hasUnknown ? 'Grey cells have an unknown number of bytes. ' : '',
        'Use the arrow keys to move between cells.'),
    ...map.notes.map((text) => note(text)),
  ];
}

export function matricesSection({matrices}) {
  if (!matrices || matrices.length === 0) return null;
  const hasRanks = (map) => map.endpoints[0].startsWith('rank') ? 1 : 0;
  const bytesOf = (map) => map.bytes.reduce((a, b) => a + b, 0);
  // Maps between ranks come first, and among those the one with the most bytes.
  matrices.sort((a, b) => hasRanks(b) - hasRanks(a) || bytesOf(b) - bytesOf(a));
  // What the controls have selected. x and y are the cell of the keyboard
  // cursor.
  const state = {map: matrices[0], measure: 'bytes', log: false, x: 0, y: 0};
  const summary = html('div');
  const readout = html('p', {'aria-live': 'polite', id: 'cell'});
  const cursor = svg(
      'rect', {fill: 'none', 'stroke-width': 2, style: {stroke: 'var(--bad)'}});

  function moveCursor(event) {
    const step = {
      ArrowLeft: [-1, 0],
      ArrowRight: [1, 0],
      ArrowUp: [0, -1],
      ArrowDown: [0, 1]
    }[event.key];
    if (!step) return;
    event.preventDefault();
    const side = state.map.endpoints.length;
    const size = gridSizeOf(state.map) / side;
    state.x = clamp(state.x + step[0], 0, side - 1);
    state.y = clamp(state.y + step[1], 0, side - 1);
    const box = {
      x: HEAT.left + state.x * size - 1,
      y: HEAT.top + state.y * size - 1,
      width: size + 2,
      height: size + 2
    };
    for (const [name, value] of Object.entries(box))
      cursor.setAttribute(name, value);
    frame.firstChild.append(cursor);
    readout.textContent =
        describeCell(state.map, state.y * side + state.x).join(': ');
  }

  const frame = html('div', {
    class: 'heat-map',
    tabindex: 0,
    role: 'application',
    'aria-label': 'Heat map',
    onkeydown: moveCursor
  });
  withTooltip(frame, (event) => {
    const side = state.map.endpoints.length;
    const pointer = pointerPosition(frame.firstChild, event);
    const cellSize = gridSizeOf(state.map) / side;
    const toIndex = (offset) => Math.floor(offset / cellSize);
    const x = toIndex(pointer.x * HEAT.width - HEAT.left);
    const y = toIndex(pointer.y * imageHeightOf(state.map) - HEAT.top);
    return Math.min(x, y) >= 0 && Math.max(x, y) < side ?
        describeCell(state.map, y * side + x) :
        null;
  });
  function redraw(change) {
    Object.assign(state, change);
    const dark = matchMedia('(prefers-color-scheme: dark)').matches;
    frame.replaceChildren(drawHeatMap(state, {
      foreground: cssVariable('text'),
      emptyCell: cssVariable('shade'),
      background: 'none',
      dark
    }));
    readout.textContent = '';
    summary.replaceChildren(...largestCells(state), readout);
  }
  redraw({});
  onThemeChange(() => redraw({}));
  return section(
      'matrices', 'Traffic',
      html(
          'div', {class: 'controls'},
          matrices.length > 1 &&
              dropdown(
                  'Kind', matrices.map((map) => map.title),
                  (index) => redraw({map: matrices[index]})),
          dropdown(
              'Measure', ['bytes', 'transfers'],
              (index) => redraw({measure: ['bytes', 'transfers'][index]})),
          dropdown(
              'Scale', ['linear', 'log'],
              (index) => redraw({log: index === 1})),
          html('button', {onclick: () => saveHeatMap(state)}, 'Save as SVG')),
      html('div', {class: 'side-by-side'}, frame, summary));
}
