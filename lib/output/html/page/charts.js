// Column and line charts.
import {html, legend, placeIn, svg, withTip} from './dom.js';
import {ticksOf} from './units.js';

export const PLOT = {
  width: 600,
  height: 270,
  left: 66,
  right: 584,
  top: 10,
  bottom: 226
};

function linearAxis(most, spell) {
  const {step} = ticksOf(0, most || 1, 5);
  const top = Math.ceil((most || 1) / step - 1e-9) * step;
  return {
    y: (value) => PLOT.bottom - value / top * (PLOT.bottom - PLOT.top),
    ticks: Array.from({length: Math.round(top / step) + 1}, (_, i) => i * step),
    spell,
  };
}

function logAxis(least, most, spell) {
  const low = Math.floor(Math.log2(least));
  const high = Math.max(Math.ceil(Math.log2(most)), low + 1);
  const powers = Array.from({length: high - low + 1}, (_, i) => 2 ** (low + i));
  return {
    y: (value) => PLOT.bottom -
        (Math.log2(value) - low) / (high - low) * (PLOT.bottom - PLOT.top),
    ticks: powers.filter((_, i) => i % Math.ceil(powers.length / 8) === 0),
    spell,
  };
}

// Each of `labels` is a place and a text.
export function chartFrame(title, axis, labels, xTitle, ...shapes) {
  let free = -Infinity;
  const fitting = labels.filter(([x, text]) => {
    if (x - 4 * text.length < free) return false;
    free = x + 4 * text.length + 8;
    return true;
  });
  return svg(
      'svg', {
        class: 'chart',
        viewBox: `0 0 ${PLOT.width} ${PLOT.height}`,
        role: 'img',
        'aria-label': title
      },
      axis.ticks.map(
          (value) =>
              [svg('line', {
                 class: 'grid',
                 x1: PLOT.left,
                 x2: PLOT.right,
                 y1: axis.y(value),
                 y2: axis.y(value)
               }),
               svg('text', {
                 x: PLOT.left - 8,
                 y: axis.y(value) + 4,
                 'text-anchor': 'end'
               },
                   axis.spell(value)),
  ]),
      fitting.map(
          ([x, text]) => svg(
              'text', {x, y: PLOT.bottom + 18, 'text-anchor': 'middle'}, text)),
      svg('text', {
        x: (PLOT.left + PLOT.right) / 2,
        y: PLOT.height - 6,
        'text-anchor': 'middle'
      },
          xTitle),
      shapes);
}

// Each column has a label, a title, and a value for each of `parts`. The axis
// reaches at least `top`.
export function columnChart({title, xTitle, parts, columns, spell, top = 0}) {
  const sumOf = (values) => values.reduce((a, b) => a + b, 0);
  const axis = linearAxis(
      columns.reduce(
          (most, column) => Math.max(most, sumOf(column.values)), top),
      spell);
  const slot = (PLOT.right - PLOT.left) / columns.length;
  const width = slot > 4 ? Math.min(0.75 * slot, 56) : slot;
  const middle = (place) => PLOT.left + (place + 0.5) * slot;
  const shapes = parts.map(
      ({color}, part) => svg('path', {
        style: {fill: color},
        d: columns
               .map(({values}, place) => {
                 const below = sumOf(values.slice(0, part));
                 return `M${middle(place) - width / 2} ${axis.y(below)}h${
                     width}V${axis.y(below + values[part])}h${- width}z`;
               })
               .join(''),
      }));
  const every = 2 ** Math.max(0, Math.ceil(Math.log2(columns.length / 16)));
  const labels = columns.map((column, place) => [middle(place), column.label])
                     .filter((_, place) => place % every === 0);
  const chart = chartFrame(title, axis, labels, xTitle, shapes);
  withTip(chart, (event) => {
    const column = columns[Math.floor(
        (placeIn(chart, event).x * PLOT.width - PLOT.left) / slot)];
    return column && [
      column.title,
      ...parts.map(({label}, part) => `${label}: ${spell(column.values[part])}`)
    ];
  });
  return html(
      'div', {}, html('h3', {}, title), chart,
      parts.length > 1 && legend(parts));
}

// Each line has a label, a colour, and a value for each of `sizes`, which lie
// on a log scale. One with a dash is a model, and gets no dots.
export function lineChart({title, xTitle, sizes, lines, spell, log}) {
  const all = lines.flatMap((line) => line.values);
  const axis = log ? logAxis(Math.min(...all), Math.max(...all), spell) :
                     linearAxis(Math.max(...all), spell);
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
  const markOf = (line, shape, x, y) => !line.dash && svg('path', {
    style: {fill: line.color},
    d: `M${x} ${y}${
            ['m-4 0a4 4 0 1 0 0-.01z', 'm-4-4h8v8h-8z', 'm0-5l5 9h-10z',
             'm0-6l6 6l-6 6l-6-6z', 'm0 5l5-9h-10z'][shape % 5]}`,
  });
  const chart = chartFrame(
      title, axis, xs.map((x, i) => [x, String(sizes[i])]), xTitle,
      lines.map(
          (line, shape) =>
              [svg('polyline', {
                 style: stroke(line),
                 points:
                     line.values.map((value, i) => `${xs[i]},${axis.y(value)}`)
                         .join(' ')
               }),
               line.values.map(
                   (value, i) => markOf(line, shape, xs[i], axis.y(value))),
  ]));
  withTip(chart, (event) => {
    const distances =
        xs.map((x) => Math.abs(x - placeIn(chart, event).x * PLOT.width));
    const place = distances.indexOf(Math.min(...distances));
    return [
      `${sizes[place]} ${xTitle}`,
      ...lines.map((line) => `${line.label}: ${spell(line.values[place])}`)
    ];
  });
  const key = lines.map(
      (line, shape) => html(
          'li', {class: 'clip'},
          svg('svg', {width: 32, height: 12},
              svg('path', {d: 'M0 6H26', style: stroke(line)}),
              markOf(line, shape, 13, 6)),
          line.label));
  return html(
      'div', {}, html('h3', {}, title), chart,
      html('ul', {class: 'legend'}, key));
}
