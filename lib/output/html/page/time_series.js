// Each GPU's use, its memory and the counters, on one axis of time.
import {html, legend, note, placeIn, section, svg, withTip} from './dom.js';
import {asBytes, asMoment, asPercent, asReal, asTime, clamp, ticksOf} from './units.js';

export const USES = [
  {label: 'Computing', color: 'var(--compute)'},
  {label: 'NCCL alone', color: 'var(--communication)'},
  {label: 'Copies alone', color: 'var(--copy)'},
  {label: 'Idle', color: 'var(--host)'},
];

// Its height is 1000. A bin has its known time, and then the first three uses.
function useStrip(bins) {
  const area = (heightOf, {color}) => svg('path', {
    style: {fill: color},
    d: `M0 1000${
        bins.map((bin, i) => `V${1000 - heightOf(bin)}H${i + 1}`)
            .join('')}V1000Z`,
  });
  const sum = (column) => bins.reduce((total, bin) => total + bin[column], 0);
  const partsOf = ([
    known, ...uses
  ]) => [...uses, Math.max(known - uses[0] - uses[1] - uses[2], 0)];
  return {
    shapes: [
      area((bin) => bin[0], USES[3]),
      area((bin) => bin[1] + bin[2] + bin[3], USES[2]),
      area((bin) => bin[1] + bin[2], USES[1]),
      area((bin) => bin[1], USES[0]),
    ],
    caption: sum(0) === 0 ?
        '' :
        `about ${Math.round(100 * (sum(1) + sum(2) + sum(3)) / sum(0))}% busy`,
    describe: (i) => bins[i][0] === 0 ?
        ['Outside the time from its first work to its last'] :
        partsOf(bins[i]).map(
            (part, use) =>
                part > 0 && `${USES[use].label} ${asPercent(part / 1000)}`),
  };
}

// A bin has its least, most and last value, or is null. The last one holds on,
// unless it is null too.
function valueStrip(samples, kind) {
  const isMemory = kind === 'memory';
  let held = null;
  const bins = samples.map((bin) => {
    const before = held;
    held = bin ? bin[2] : held;
    return bin || (before === null ? null : [before, before, before]);
  });
  const known = bins.filter(Boolean);
  const least = Math.min(...known.map((bin) => bin[0]));
  const most = Math.max(...known.map((bin) => bin[1]));
  // From its least, a steady gauge's jitter would look like an event.
  const floor = isMemory || kind === 'sampled' ? Math.min(least, 0) : least;
  const y = (value) => most === floor ?
      500 :
      Math.round(950 - 900 * (value / 2 - floor / 2) / (most / 2 - floor / 2));
  const first = bins.findIndex(Boolean);
  const pieceOf = ([low, high, last], i) =>
      ((bins[i - 1]?.[2] ?? null) === null ? `M${i} ${y(low)}` : '') +
      `V${y(low)}V${y(high)}V${y(last ?? high)}H${i + 1}`;
  const line = bins.map((bin, i) => bin ? pieceOf(bin, i) : '').join('');
  const spell = isMemory ? asBytes : asReal;
  const range = (low, high) =>
      low === high ? spell(low) : `${spell(low)} to ${spell(high)}`;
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
    caption: isMemory ? `up to ${spell(most)}` : range(least, most),
    describe: (i) => !bins[i] ? ['No value'] : [range(bins[i][0], bins[i][1])],
  };
}

function stripOf({title, kind, bins}, axis, binNs) {
  const {shapes, caption, describe} =
      kind === 'use' ? useStrip(bins) : valueStrip(bins, kind);
  // A long title is clipped, and must not lose its unit by that.
  const [, name = title, unit = ''] =
      (kind === 'sampled' && /^(.*) \(([^()]*)\)$/.exec(title)) || [];
  const binAt = (event) => clamp(
      Math.floor(placeIn(plot, event).x * bins.length), 0, bins.length - 1);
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
  withTip(
      plot,
      (event) =>
          [`${title}, at ${asMoment(axis.first + binAt(event) * binNs, binNs)}`,
           ...describe(binAt(event))]);
  return html(
      'div', {class: 'strip'},
      html(
          'div', {}, html('div', {class: 'clip', title}, name),
          html('div', {class: 'label clip'}, `${caption} ${unit}`.trim())),
      plot);
}

export function coursesSection({courses, axis}) {
  if (!courses) return null;
  const width = courses.bin * courses.strips[0].bins.length;
  const {step, values} =
      ticksOf(axis.first, axis.first + width, innerWidth < 700 ? 3 : 9, 1);
  const ruler = html(
      'div', {class: 'strip ruler'}, html('div'),
      html(
          'div', {},
          values.map(
              (ns) => html(
                  'span',
                  {style: {left: `${100 * (ns - axis.first) / width}%`}},
                  asMoment(ns, step, axis.first + width)))));
  const isZero = ({kind, bins}) =>
      kind === 'sampled' && bins.every((bin) => !bin || bin[1] === 0);
  const strips = courses.strips.filter((strip) => !isZero(strip));
  const binsOfUse = courses.strips.filter((strip) => strip.kind === 'use')
                        .flatMap((strip) => strip.bins);
  return section(
      'courses', 'Over time',
      html(
          'div', {class: strips.length <= 3 ? 'strips few' : 'strips'}, ruler,
          strips.map((strip) => stripOf(strip, axis, courses.bin))),
      binsOfUse.length > 0 &&
          legend(USES.filter(
              (_, use) =>
                  use === 3 || binsOfUse.some((bin) => bin[use + 1] > 0))),
      note(
          `In bins of ${
              asTime(courses.bin)}. Click to see that time on the timeline.`,
          strips.length < courses.strips.length &&
              ' Telemetry that stayed at zero is left out.',
          courses.leftOut && ' Further counters are left out.',
          axis.undrawn > 0 && ' These are the processes of the timeline.'));
}
