// Stacked column charts and line charts, drawn as SVG.
//
// A y axis is {y, ticks, format}: y(value) returns the SVG coordinate of a
// value, `ticks` lists the values that get a grid line, and format(value)
// returns the label of a value. An axis may also have a `plot`, a size to use
// instead of PLOT.
import {html, legend, pointerPosition, svg, withTooltip} from './dom.js';
import {niceTicks} from './units.js';

// The size of a chart, and the edges of its plot area, in SVG units.
export const PLOT = {
  width: 600,
  height: 270,
  left: 66,
  right: 584,
  top: 10,
  bottom: 226
};

// Returns a y axis from zero to the first round value at or above `max`.
function linearAxis(max, format, plot = PLOT) {
  const {step} = niceTicks(0, max || 1, 5);
  const top = Math.ceil((max || 1) / step - 1e-9) * step;
  return {
    y: (value) => plot.bottom - value / top * (plot.bottom - plot.top),
    ticks: Array.from({length: Math.round(top / step) + 1}, (_, i) => i * step),
    format,
    plot,
  };
}

// Returns a y axis between the powers of two around `min` and `max`, with at
// most eight ticks.
function logAxis(min, max, format) {
  const low = Math.floor(Math.log2(min));
  const high = Math.max(Math.ceil(Math.log2(max)), low + 1);
  const powers = Array.from({length: high - low + 1}, (_, i) => 2 ** (low + i));
  return {
    y: (value) => PLOT.bottom -
        (Math.log2(value) - low) / (high - low) * (PLOT.bottom - PLOT.top),
    ticks: powers.filter((_, i) => i % Math.ceil(powers.length / 8) === 0),
    format,
  };
}

// Returns an <svg> with the axes and `shapes`. `labels` has an [x, text] for
// each label of the x axis. A label that would overlap the previous one is
// dropped.
export function chartFrame(title, axis, labels, xTitle, ...shapes) {
  const {plot = PLOT} = axis;
  // A label is centred on x, and a character is about 8 units wide.
  let nextFreeX = -Infinity;
  const visibleLabels = labels.filter(([x, text]) => {
    if (x - 4 * text.length < nextFreeX) return false;
    nextFreeX = x + 4 * text.length + 8;
    return true;
  });
  const drawTick = (value) => {
    const y = axis.y(value);
    const position = {x: plot.left - 8, y: y + 4, 'text-anchor': 'end'};
    return [
      svg('line', {class: 'grid', x1: plot.left, x2: plot.right, y1: y, y2: y}),
      svg('text', position, axis.format(value)),
    ];
  };
  return svg(
      'svg', {
        class: 'chart',
        viewBox: `0 0 ${plot.width} ${plot.height}`,
        role: 'img',
        'aria-label': title
      },
      axis.ticks.map(drawTick),
      visibleLabels.map(
          ([x, text]) => svg(
              'text', {x, y: plot.bottom + 18, 'text-anchor': 'middle'}, text)),
      svg('text', {
        x: (plot.left + plot.right) / 2,
        y: plot.height - 6,
        'text-anchor': 'middle'
      },
          xTitle),
      shapes);
}

// Draws stacked columns. Each of `parts` is the {label, color} of a layer. Each
// of `columns` is {label, title, values}, with a value per part; the title is
// for its tooltip. The y axis extends to at least `top`. `plot` is the chart's
// size.
export function columnChart(
    {title, xTitle, parts, columns, format, top = 0, plot = PLOT}) {
  const sumOf = (values) => values.reduce((a, b) => a + b, 0);
  const axis = linearAxis(
      columns.reduce((max, column) => Math.max(max, sumOf(column.values)), top),
      format, plot);
  const slot = (plot.right - plot.left) / columns.length;
  const width = slot > 4 ? Math.min(0.75 * slot, 56) : slot;
  const centerX = (index) => plot.left + (index + 0.5) * slot;
  const shapes = parts.map(
      ({color}, part) => svg('path', {
        style: {fill: color},
        d: columns
               .map(({values}, index) => {
                 const below = sumOf(values.slice(0, part));
                 return `M${centerX(index) - width / 2} ${axis.y(below)}h${
                     width}V${axis.y(below + values[part])}h${- width}z`;
               })
               .join(''),
      }));
  const labelStride =
      2 ** Math.max(0, Math.ceil(Math.log2(columns.length / 16)));
  const labels = columns.map((column, index) => [centerX(index), column.label])
                     .filter((_, index) => index % labelStride === 0);
  const chart = chartFrame(title, axis, labels, xTitle, shapes);
  withTooltip(chart, (event) => {
    const column = columns[Math.floor(
        (pointerPosition(chart, event).x * plot.width - plot.left) / slot)];
    return column && [
      column.title,
      ...parts.map(
          ({label}, part) => `${label}: ${format(column.values[part])}`)
    ];
  });
  return html(
      'div', {}, html('h3', {}, title), chart,
      parts.length > 1 && legend(parts));
}

// Draws lines over a logarithmic x axis, with points at `sizes`, the sizes of
// the runs (such as their ranks) in ascending order. Each of `lines` is {label,
// color, values, dash}, with a value per size. A dashed line shows a model, and
// gets no markers. `log` makes the y axis logarithmic too.
export function lineChart({title, xTitle, sizes, lines, format, log}) {
  const allValues = lines.flatMap((line) => line.values);
  const axis = log ?
      logAxis(Math.min(...allValues), Math.max(...allValues), format) :
      linearAxis(Math.max(...allValues), format);
  const xs = sizes.map(
      (size) => PLOT.left + 20 +
          Math.log(size / sizes[0]) /
              Math.log(sizes[sizes.length - 1] / sizes[0]) *
              (PLOT.right - PLOT.left - 40));
  const stroke = ({color, dash}) => ({
    stroke: color,
    strokeWidth: 2,
    strokeDasharray: dash || 'none',
    fill: 'none'
  });
  // The shapes are a circle, a square, a triangle, a diamond and an inverted
  // triangle.
  const marker = (line, shape, x, y) => !line.dash && svg('path', {
    style: {fill: line.color},
    d: `M${x} ${y}${
            ['m-4 0a4 4 0 1 0 0-.01z', 'm-4-4h8v8h-8z', 'm0-5l5 9h-10z',
             'm0-6l6 6l-6 6l-6-6z', 'm0 5l5-9h-10z'][shape % 5]}`,
  });
  const drawLine = (line, shape) => {
    const points = line.values.map((value, i) => [xs[i], axis.y(value)]);
    return [
      svg('polyline', {style: stroke(line), points: points.join(' ')}),
      points.map(([x, y]) => marker(line, shape, x, y)),
    ];
  };
  const labels = xs.map((x, i) => [x, String(sizes[i])]);
  const chart = chartFrame(title, axis, labels, xTitle, lines.map(drawLine));
  withTooltip(chart, (event) => {
    const distances = xs.map(
        (x) => Math.abs(x - pointerPosition(chart, event).x * PLOT.width));
    const index = distances.indexOf(Math.min(...distances));
    return [
      `${sizes[index]} ${xTitle}`,
      ...lines.map((line) => `${line.label}: ${format(line.values[index])}`)
    ];
  });
  const legendItems = lines.map(
      (line, shape) => html(
          'li', {class: 'ellipsis'},
          svg('svg', {width: 32, height: 12},
              svg('path', {d: 'M0 6H26', style: stroke(line)}),
              marker(line, shape, 13, 6)),
          line.label));
  return html(
      'div', {}, html('h3', {}, title), chart,
      html('ul', {class: 'legend'}, legendItems));
}
