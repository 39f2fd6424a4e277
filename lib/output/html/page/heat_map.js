// Who sends how much to whom. The drawing stands alone, so that it can be
// saved.
import {choice, html, note, onThemeChange, placeIn, section, svg, themeValue, withTip} from './dom.js';
import {asBytes, asCount, clamp, counted} from './units.js';

const HEAT = {
  left: 96,
  top: 64,
  width: 720,
  levels: 48
};
const ON_PAPER = {
  ink: '#1b1f27',
  well: '#f3f4f7',
  page: '#fff',
  dark: false
};

function gridSizeOf(map) {
  return clamp(64 * map.ends.length, 192, 512);
}

function heatHeightOf(map) {
  return HEAT.top + gridSizeOf(map) + 16;
}

// Its brightness runs one way, so it also reads in grey. More stands out more.
function heatColor(level, dark) {
  const stops = [
    [235, 214, 80], [110, 196, 105], [36, 152, 142], [50, 96, 150],
    dark ? [84, 70, 150] : [58, 18, 96]
  ];
  const place = (dark ? 1 - level : level) * (stops.length - 1);
  const low = Math.min(Math.floor(place), stops.length - 2);
  return `rgb(${
      stops[low].map(
          (value, i) => Math.round(
              value + (stops[low + 1][i] - value) * (place - low)))})`;
}

function heatScale(values, log) {
  const most = values.reduce((a, b) => Math.max(a, b), 0);
  const least =
      log ? values.reduce((a, b) => b > 0 ? Math.min(a, b) : a, most) : 0;
  return {
    levelOf: (value) => most === least ? 1 :
        log ? Math.log(value / least) / Math.log(most / least) :
              value / most,
    valueAt: (level) =>
        log && least > 0 ? least * (most / least) ** level : most * level,
    ticks: most === least ? [1] : [0, 0.25, 0.5, 0.75, 1],
  };
}

// One path for each colour, with equal neighbours joined.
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

function heatAxes(ends, size) {
  const ofRanks = ends.every((end) => /^rank\d+$/.test(end));
  const labels = ends.map(
      (end) => ofRanks    ? end.slice(4) :
          end.length > 11 ? `\u2026${end.slice(-10)}` :
                            end);
  const most =
      size / (8 * Math.max(...labels.map((label) => label.length)) + 12);
  const every = 2 ** Math.max(0, Math.ceil(Math.log2(ends.length / most)));
  const middle = (place) => (place + 0.5) * size / ends.length;
  const what = ofRanks ? ' rank' : '';
  return [
    svg('text',
        {x: HEAT.left + size / 2, y: HEAT.top - 26, 'text-anchor': 'middle'},
        `To${what}`),
    svg('text', {
      transform:
          `translate(${ofRanks ? 52 : 10} ${HEAT.top + size / 2}) rotate(-90)`,
      'text-anchor': 'middle'
    },
        `From${what}`),
    labels.map(
        (label, place) => place % every === 0 &&
            [
              svg('text', {
                x: HEAT.left + middle(place),
                y: HEAT.top - 7,
                'text-anchor': 'middle'
              },
                  label),
              svg('text', {
                x: HEAT.left - 6,
                y: HEAT.top + middle(place) + 4,
                'text-anchor': 'end'
              },
                  label),
            ]),
  ];
}

function heatBar(scale, spell, size, dark) {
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
            spell(scale.valueAt(level)))),
  ];
}

function drawHeatMap({map, measure, log}, {ink, well, page, dark}) {
  const side = map.ends.length;
  const size = gridSizeOf(map);
  const height = heatHeightOf(map);
  const scale = heatScale(map[measure], log);
  const title = `${map.title}: ${measure}${log ? ', log scale' : ''}${
      map.block > 1 ? `, in blocks of ${map.block}` : ''}`;
  return svg(
      'svg', {
        viewBox: `0 0 ${HEAT.width} ${height}`,
        fill: ink,
        'font-family': 'sans-serif',
        'font-size': 13
      },
      svg('rect', {width: HEAT.width, height, fill: page}),
      svg('text', {x: HEAT.left, y: 16, 'font-weight': 600}, title),
      svg('g', {
        transform: `translate(${HEAT.left} ${HEAT.top}) scale(${size / side})`,
        'shape-rendering': side > 256 ? 'auto' : 'crispEdges'
      },
          svg('rect', {width: side, height: side, fill: well}),
          heatCells(map[measure], side, scale, dark)),
      heatAxes(map.ends, size),
      heatBar(scale, measure === 'bytes' ? asBytes : asCount, size, dark));
}

function saveHeatMap(state) {
  const drawing = drawHeatMap(state, ON_PAPER);
  drawing.setAttribute('width', HEAT.width);
  drawing.setAttribute('height', heatHeightOf(state.map));
  const href = URL.createObjectURL(new Blob(
      [new XMLSerializer().serializeToString(drawing)],
      {type: 'image/svg+xml'}));
  html('a', {
    href,
    download: `${state.map.title} ${state.measure}.svg`.replace(/[^\w.]+/g, '-')
  }).click();
}

function describeCell(map, cell) {
  const side = map.ends.length;
  const end = (place) => map.ends[place] + (map.block > 1 ? `'s block` : '');
  const bytes =
      map.bytes[cell] < 0 ? 'unknown bytes' : asBytes(map.bytes[cell]);
  return [
    `${end(Math.floor(cell / side))} to ${end(cell % side)}`,
    `${bytes} in ${counted(map.transfers[cell], 'transfer', 'transfers')}`
  ];
}

function largestCells({map, measure}) {
  const values = map[measure];
  const used = [...values.keys()].filter((cell) => map.transfers[cell] > 0);
  const sum = (column) =>
      used.reduce((total, cell) => total + Math.max(map[column][cell], 0), 0);
  const unknown = map.bytes.some((bytes) => bytes < 0);
  const rows = used.sort((a, b) => values[b] - values[a])
                   .slice(0, 10)
                   .map(
                       (cell) => html(
                           'tr', {},
                           describeCell(map, cell).map(
                               (text) => html('td', {class: 'text'}, text))));
  return [
    html(
        'p', {},
        `${unknown ? 'At least ' : ''}${asBytes(sum('bytes'))} in ${
            counted(sum('transfers'), 'transfer', 'transfers')}, ` +
            `over ${asCount(used.length)} of ${
                asCount(values.length)} pairs. The largest:`),
    html('div', {class: 'scroll'}, html('table', {}, html('tbody', {}, rows))),
    note(
        unknown ? 'The bytes of grey cells are not known. ' : '',
        'Arrows move over the cells.'),
    ...map.notes.map((text) => note(text)),
  ];
}

export function matricesSection({matrices}) {
  if (!matrices || matrices.length === 0) return null;
  const ofRanks = (map) => map.ends[0].startsWith('rank') ? 1 : 0;
  const bytesOf = (map) => map.bytes.reduce((a, b) => a + b, 0);
  matrices.sort((a, b) => ofRanks(b) - ofRanks(a) || bytesOf(b) - bytesOf(a));
  const state = {map: matrices[0], measure: 'bytes', log: false, x: 0, y: 0};
  const facts = html('div');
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
    const side = state.map.ends.length;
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
  withTip(frame, (event) => {
    const side = state.map.ends.length;
    const place = placeIn(frame.firstChild, event);
    const x = Math.floor(
        (place.x * HEAT.width - HEAT.left) / gridSizeOf(state.map) * side);
    const y = Math.floor(
        (place.y * heatHeightOf(state.map) - HEAT.top) / gridSizeOf(state.map) *
        side);
    return Math.min(x, y) >= 0 && Math.max(x, y) < side ?
        describeCell(state.map, y * side + x) :
        null;
  });
  function redraw(change) {
    Object.assign(state, change);
    const dark = matchMedia('(prefers-color-scheme: dark)').matches;
    frame.replaceChildren(drawHeatMap(state, {
      ink: themeValue('ink'),
      well: themeValue('well'),
      page: 'none',
      dark
    }));
    readout.textContent = '';
    facts.replaceChildren(...largestCells(state), readout);
  }
  redraw({});
  onThemeChange(() => redraw({}));
  return section(
      'matrices', 'Traffic',
      html(
          'div', {class: 'controls'},
          matrices.length > 1 &&
              choice(
                  'Kind', matrices.map((map) => map.title),
                  (place) => redraw({map: matrices[place]})),
          choice(
              'Measure', ['bytes', 'transfers'],
              (place) => redraw({measure: ['bytes', 'transfers'][place]})),
          choice(
              'Scale', ['linear', 'log'],
              (place) => redraw({log: place === 1})),
          html('button', {onclick: () => saveHeatMap(state)}, 'Save as SVG')),
      html('div', {class: 'side-by-side'}, frame, facts));
}
