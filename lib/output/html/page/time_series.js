// The section "Over time": a strip chart for each GPU's utilization, each
// memory pool, each telemetry metric (such as power) and each counter (a value
// that the program samples), on a common time axis. html/time_series.cc encodes
// the data.
//
// Time is divided into bins of equal length. A strip's SVG has one unit of
// width per bin, and a height of 1000. utilizationStrip and valueStrip return
// {shapes, caption, describe}, where describe(i) returns the tooltip lines for
// bin i.
import {html, legend, note, pointerPosition, section, svg, withTooltip} from './dom.js';
import {clamp, formatBytes, formatPercent, formatReal, formatTime, formatTimestamp, niceTicks} from './units.js';

export const GPU_STATES = [
  {label: 'Computing', color: 'var(--compute)'},
  {label: 'NCCL only', color: 'var(--communication)'},
  {label: 'Copies only', color: 'var(--copy)'},
  {label: 'Idle', color: 'var(--host)'},
];

// A bin is [observed, computing, NCCL only, copies only], in thousandths of the
// bin's length. "Observed" is the time in which GPU work was being recorded.
// Idle = observed - the other three. The areas are painted from the tallest to
// the shortest, so that they appear stacked.
function utilizationStrip(bins) {
  const area = (heightOf, {color}) => svg('path', {
    style: {fill: color},
    d: `M0 1000${
        bins.map((bin, i) => `V${1000 - heightOf(bin)}H${i + 1}`)
            .join('')}V1000Z`,
  });
  const sum = (column) => bins.reduce((total, bin) => total + bin[column], 0);
  const partsOf = ([
    observed, ...states
  ]) => [...states, Math.max(observed - states[0] - states[1] - states[2], 0)];
  return {
    shapes: [
      area((bin) => bin[0], GPU_STATES[3]),
      area((bin) => bin[1] + bin[2] + bin[3], GPU_STATES[2]),
      area((bin) => bin[1] + bin[2], GPU_STATES[1]),
      area((bin) => bin[1], GPU_STATES[0]),
    ],
    caption: sum(0) === 0 ?
        '' :
        `about ${Math.round(100 * (sum(1) + sum(2) + sum(3)) / sum(0))}% busy`,
    describe: (i) => bins[i][0] === 0 ?
        ['Outside the time in which GPU work was recorded'] :
        partsOf(bins[i]).map(
            (part, state) => part > 0 &&
                `${GPU_STATES[state].label} ${formatPercent(part / 1000)}`),
  };
}

// `kind` is 'memory', 'telemetry' or 'counter'. A bin is [min, max, last], or
// null if it has no samples. An empty bin continues the last value before it. A
// last value of null means that sampling stopped, which leaves a gap in the
// line.
function valueStrip(samples, kind) {
  const isMemory = kind === 'memory';
  let lastValue = null;
  const bins = samples.map((bin) => {
    const previous = lastValue;
    lastValue = bin ? bin[2] : lastValue;
    return bin || (previous === null ? null : [previous, previous, previous]);
  });
  const observed = bins.filter(Boolean);
  const min = Math.min(...observed.map((bin) => bin[0]));
  const max = Math.max(...observed.map((bin) => bin[1]));
  // The y axis of memory and telemetry starts at zero. Starting at the minimum
  // would magnify the jitter of a steady value.
  const baseline = isMemory || kind === 'telemetry' ? Math.min(min, 0) : min;
  // The values are halved so that their difference cannot overflow.
  const y = (value) => max === baseline ?
      500 :
      Math.round(
          950 - 900 * (value / 2 - baseline / 2) / (max / 2 - baseline / 2));
  const first = bins.findIndex(Boolean);
  // The path of one bin: a vertical stroke from its minimum to its maximum,
  // then a horizontal one at its last value. After a gap, it starts with a
  // move.
  const segmentOf = ([low, high, last], i) =>
      ((bins[i - 1]?.[2] ?? null) === null ? `M${i} ${y(low)}` : '') +
      `V${y(low)}V${y(high)}V${y(last ?? high)}H${i + 1}`;
  const line = bins.map((bin, i) => bin ? segmentOf(bin, i) : '').join('');
  const format = isMemory ? formatBytes : formatReal;
  const range = (low, high) =>
      low === high ? format(low) : `${format(low)} to ${format(high)}`;
  const color = isMemory ? 'var(--other)' : 'var(--accent)';
  return {
    shapes: [
      isMemory && svg('path', {
        d: `${line}V1000H${first}Z`,
        style: {fill: color, opacity: 0.25}
      }),
      svg('path', {
        d: line,
        fill: 'none',
        'vector-effect': 'non-scaling-stroke',
        style: {stroke: color, strokeWidth: 1.5}
      }),
    ],
    caption: isMemory ? `up to ${format(max)}` : range(min, max),
    describe: (i) => !bins[i] ? ['No value'] : [range(bins[i][0], bins[i][1])],
  };
}

// Returns one strip with its title. A click sends the event 'showtime', on
// which timeline.js shows the clicked bin and ten bins on each side.
function drawStrip({title, kind, bins}, axis, binNs) {
  const {shapes, caption, describe} =
      kind === 'utilization' ? utilizationStrip(bins) : valueStrip(bins, kind);
  // A long title is cut off, so move a telemetry unit such as "(W)" to the
  // caption.
  const [, name = title, unit = ''] =
      (kind === 'telemetry' && /^(.*) \(([^()]*)\)$/.exec(title)) || [];
  const binAt = (event) => clamp(
      Math.floor(pointerPosition(plot, event).x * bins.length), 0,
      bins.length - 1);
  const plot =
      svg('svg', {
        viewBox: `0 0 ${bins.length} 1000`,
        preserveAspectRatio: 'none',
        role: 'img',
        'aria-label': `${title}: ${caption}`,
        onclick: (event) => document.dispatchEvent(new CustomEvent('showtime', {
          detail: [(binAt(event) - 10) * binNs, (binAt(event) + 11) * binNs]
        })),
      },
          shapes);
  withTooltip(
      plot,
      (event) =>
          [`${title}, at ${
               formatTimestamp(axis.firstNs + binAt(event) * binNs, binNs)}`,
           ...describe(binAt(event))]);
  return html(
      'div', {class: 'strip'},
      html(
          'div', {}, html('div', {class: 'ellipsis', title}, name),
          html('div', {class: 'label ellipsis'}, `${caption} ${unit}`.trim())),
      plot);
}

export function timeSeriesSection({timeSeries, axis}) {
  if (!timeSeries) return null;
  const width = timeSeries.binNs * timeSeries.strips[0].bins.length;
  const {step, values} = niceTicks(
      axis.firstNs, axis.firstNs + width, innerWidth < 700 ? 3 : 9, 1);
  const ruler = html(
      'div', {class: 'strip ruler'}, html('div'),
      html(
          'div', {},
          values.map(
              (ns) => html(
                  'span',
                  {style: {left: `${100 * (ns - axis.firstNs) / width}%`}},
                  formatTimestamp(ns, step, axis.firstNs + width)))));
  const isZero = ({kind, bins}) =>
      kind === 'telemetry' && bins.every((bin) => !bin || bin[1] === 0);
  const strips = timeSeries.strips.filter((strip) => !isZero(strip));
  const utilizationBins =
      timeSeries.strips.filter((strip) => strip.kind === 'utilization')
          .flatMap((strip) => strip.bins);
  return section(
      'time-series', 'Over time',
      html(
          'div', {class: strips.length <= 3 ? 'strips few' : 'strips'}, ruler,
          strips.map((strip) => drawStrip(strip, axis, timeSeries.binNs))),
      // The legend has "Idle", and the other states that occur.
      utilizationBins.length > 0 &&
          legend(GPU_STATES.filter(
              (_, state) => state === 3 ||
                  utilizationBins.some((bin) => bin[state + 1] > 0))),
      note(
          `Each bin covers ${formatTime(timeSeries.binNs)}. `,
          'Click a chart to see that time on the timeline.',
          strips.length < timeSeries.strips.length &&
              ' Telemetry that stayed at zero is omitted.',
          timeSeries.hasOmitted && ' There are too many counters to show all.',
          axis.omittedProcesses > 0 &&
              ' Only the processes of the timeline are shown.'));
}
