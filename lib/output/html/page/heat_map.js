// The section "Traffic": a heat map of the bytes or transfers between each pair
// of endpoints (ranks, nodes, GPUs or the host). html/heat_maps.cc encodes the
// data. The SVG uses no style sheet, so that it can be saved as a file.
//
// A `map` is {title, endpoints, blockSize, bytes, transfers, notes}. `bytes`
// and `transfers` are square grids in row-major order, with a row per source.
// If blockSize > 1, each entry of `endpoints` stands for that many consecutive
// endpoints.
import {dropdown, html, note, onThemeChange, section, svg} from './dom.js';
import {colorBar, heatCells, heatFrame, heatScale, pageTheme} from './heat_grid.js';
import {clamp, formatBytes, formatCount, pluralize} from './units.js';

// The grid's position and the image's width in SVG units.
const HEAT = {
  left: 96,
  top: 64,
  width: 720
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

// Returns the map's `grid`, as heat_grid.js defines it.
function gridOf(map) {
  const {left, top} = HEAT;
  const size = gridSizeOf(map);
  const side = map.endpoints.length;
  return {left, top, width: size, height: size, columns: side, rows: side};
}

function imageHeightOf(map) {
  return HEAT.top + gridSizeOf(map) + 16;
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

// Returns the whole <svg>. `measure` is 'bytes' or 'transfers'.
function drawHeatMap({map, measure, log}, theme) {
  const grid = gridOf(map);
  const height = imageHeightOf(map);
  const scale = heatScale(map[measure], log);
  const title = `${map.title}: ${measure}${log ? ', log scale' : ''}${
      map.blockSize > 1 ? `, in blocks of ${map.blockSize}` : ''}`;
  return svg(
      'svg', {
        viewBox: `0 0 ${HEAT.width} ${height}`,
        fill: theme.foreground,
        'font-family': 'sans-serif',
        'font-size': 13
      },
      svg('rect', {width: HEAT.width, height, fill: theme.background}),
      svg('text', {x: HEAT.left, y: 16, 'font-weight': 600}, title),
      heatCells(map[measure], grid, scale, theme),
      heatAxes(map.endpoints, grid.width),
      colorBar(
          scale, measure === 'bytes' ? formatBytes : formatCount, grid, theme));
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
  // What the controls have selected.
  const state = {map: matrices[0], measure: 'bytes', log: false};
  const summary = html('div');
  const readout = html('p', {'aria-live': 'polite', id: 'cell'});
  const frame = heatFrame(
      'Heat map', () => gridOf(state.map),
      (cell) => describeCell(state.map, cell), readout);
  function redraw(change) {
    Object.assign(state, change);
    frame.replaceChildren(drawHeatMap(state, pageTheme()));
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
