// Drawing code that the heat maps of traffic and of steps share: the colour
// scale, the cells, the colour bar, and a frame with a tooltip and a keyboard
// cursor. The drawings use no style sheet, so that they can be saved as files.
//
// A `grid` is {left, top, width, height, columns, rows}: its place in SVG
// units, and its size in cells. Cells are numbered in row-major order. A
// `theme` is {foreground, emptyCell, background, dark}.
import {cssVariable, html, pointerPosition, svg, withTooltip} from './dom.js';
import {clamp} from './units.js';

// The number of distinct colours in the scale.
const LEVELS = 48;

export function pageTheme() {
  return {
    foreground: cssVariable('text'),
    emptyCell: cssVariable('shade'),
    background: 'none',
    dark: matchMedia('(prefers-color-scheme: dark)').matches
  };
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
export function heatScale(values, log) {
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
// row, which keeps the SVG small. Cells of zero are not drawn, and cells whose
// value is unknown (negative) are grey. If `fades`, the lowest levels are
// faint.
export function heatCells(values, grid, scale, {emptyCell, dark}, fades) {
  const {columns, rows} = grid;
  const stepOf = (value) => value === 0 ? null :
      value < 0                         ? -1 :
                  Math.round(scale.levelOf(value) * LEVELS);
  const paths = new Map();
  for (let y = 0; y < rows; y++) {
    for (let x = 0, end = 1; x < columns; x = end++) {
      const step = stepOf(values[y * columns + x]);
      while (end < columns && stepOf(values[y * columns + end]) === step) end++;
      if (step !== null)
        paths.set(step, `${paths.get(step) || ''}M${x} ${y}H${end}v1H${x}z`);
    }
  }
  const fillOf = (step) => step < 0 ? '#999' : heatColor(step / LEVELS, dark);
  const drawPath = ([step, d]) => svg('path', {
    d,
    fill: fillOf(step),
    'fill-opacity': Boolean(fades) && step >= 0 && Math.min(1, 0.3 + step / 6)
  });
  return svg(
      'g', {
        transform: `translate(${grid.left} ${grid.top}) scale(${
            grid.width / columns} ${grid.height / rows})`,
        'shape-rendering': columns > 256 ? 'auto' : 'crispEdges'
      },
      svg('rect', {width: columns, height: rows, fill: emptyCell}),
      [...paths].map(drawPath));
}

// Draws the scale to the right of the grid. format(value) returns a label.
export function colorBar(scale, format, grid, {dark}) {
  const x = grid.left + grid.width + 16;
  const height = grid.height / (LEVELS + 1);
  return [
    Array.from(
        {length: LEVELS + 1},
        (_, step) => svg('rect', {
          x,
          y: grid.top + (LEVELS - step) * height,
          width: 14,
          height,
          'shape-rendering': 'crispEdges',
          fill: heatColor(scale.ticks.length === 1 ? 1 : step / LEVELS, dark),
        })),
    scale.ticks.map(
        (level) =>
            svg('text',
                {x: x + 20, y: grid.top + 9 + (1 - level) * (grid.height - 10)},
                format(scale.valueAt(level)))),
  ];
}

// Returns an element whose only child is to be the <svg> of a heat map.
// currentGrid() returns the grid that is shown, and describe(cell) the lines of
// a cell's tooltip. The arrow keys move a cursor, whose cell is described in
// the element `readout`.
export function heatFrame(label, currentGrid, describe, readout) {
  const cursor = svg(
      'rect', {fill: 'none', 'stroke-width': 2, style: {stroke: 'var(--bad)'}});
  let column = 0;
  let row = 0;

  function moveCursor(event) {
    const step = {
      ArrowLeft: [-1, 0],
      ArrowRight: [1, 0],
      ArrowUp: [0, -1],
      ArrowDown: [0, 1]
    }[event.key];
    if (!step) return;
    event.preventDefault();
    const {left, top, width, height, columns, rows} = currentGrid();
    column = clamp(column + step[0], 0, columns - 1);
    row = clamp(row + step[1], 0, rows - 1);
    const box = {
      x: left + column * width / columns - 1,
      y: top + row * height / rows - 1,
      width: width / columns + 2,
      height: height / rows + 2
    };
    for (const [name, value] of Object.entries(box))
      cursor.setAttribute(name, value);
    frame.firstChild.append(cursor);
    readout.textContent = describe(row * columns + column).join(': ');
  }

  const frame = html('div', {
    class: 'heat-map',
    tabindex: 0,
    role: 'application',
    'aria-label': label,
    onkeydown: moveCursor
  });
  return withTooltip(frame, (event) => {
    const {left, top, width, height, columns, rows} = currentGrid();
    const pointer = pointerPosition(frame.firstChild, event);
    const image = frame.firstChild.viewBox.baseVal;
    const x = Math.floor((pointer.x * image.width - left) / width * columns);
    const y = Math.floor((pointer.y * image.height - top) / height * rows);
    return x >= 0 && x < columns && y >= 0 && y < rows &&
        describe(y * columns + x);
  });
}
