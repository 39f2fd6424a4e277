// The timeline's events: in rows in which they do not overlap, and what each
// is.
import {asBytes, asMoment, asTime, counted} from './units.js';

const MOST_ROWS_OF_OVERLAPS = 48;

function itemsOf(columns, timeline, lane) {
  let start = 0;
  let link = 0;
  return columns.start
      .map((delta, i) => {
        start += delta;
        link += columns.link[i];
        return {
          start,
          link,
          lane,
          row: null,
          reach: 0,
          end: start + columns.duration[i],
          count: columns.count[i],
          density: columns.count[i] === 1 ? 1 : columns.busy[i] / 100,
          name: timeline.names[columns.name[i]],
          kind: timeline.kinds[columns.kind[i] >> 1],
          open: columns.kind[i] % 2 === 1,
          bytes: columns.bytes[i],
          detail: columns.detail[i],
        };
      })
      .sort(
          (a, b) => a.start - b.start ||
              (a.end > a.start) - (b.end > b.start) || b.end - a.end);
}

// `reach` is the latest end so far in the row, which makes it searchable.
function packIntoRows(items) {
  const rows = [];
  const reachOf = (row) =>
      row.length === 0 ? -Infinity : row[row.length - 1].reach;
  for (const item of items) {
    let place = rows.findIndex((row) => reachOf(row) <= item.start);
    if (place < 0)
      place = rows.length < MOST_ROWS_OF_OVERLAPS ? rows.push([]) - 1 :
                                                    rows.length - 1;
    item.row = rows[place];
    item.reach = Math.max(reachOf(item.row), item.end);
    item.row.push(item);
  }
  return rows;
}

export function unpackTimeline(timeline) {
  timeline.names = timeline.names.map(
      ([text, brief, group]) =>
          ({text, brief: brief || text, group, matches: true}));
  for (const process of timeline.processes) {
    for (const lane of process.lanes) {
      lane.process = process;
      lane.rows = lane.rows.flatMap(
          (columns) => packIntoRows(itemsOf(columns, timeline, lane)));
    }
  }
}

export function isInstant(item) {
  return item.kind === 'mark' || item.kind === 'step';
}

// The place of the first one that reaches `time`, or the row's length.
export function firstFrom(row, time) {
  let low = 0;
  for (let high = row.length; low < high;) {
    const middle = (low + high) >> 1;
    if (row[middle].reach < time)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

export function distanceTo(item, time) {
  return Math.max(item.start - time, time - item.end, 0);
}

export function nearestIn(row, time) {
  const place = Math.min(firstFrom(row, time), row.length - 1);
  return place > 0 &&
          distanceTo(row[place - 1], time) < distanceTo(row[place], time) ?
      row[place - 1] :
      row[place];
}

// A launch's work, or the work's launch.
export function linkedTo(item) {
  if (item.link === 0) return [];
  const process = item.lane.process;
  if (!process.links) {
    process.links = new Map();
    for (const one of process.lanes.flatMap((lane) => lane.rows).flat()) {
      if (one.link === 0) continue;
      if (!process.links.has(one.link)) process.links.set(one.link, []);
      process.links.get(one.link).push(one);
    }
  }
  return process.links.get(item.link).filter(
      (other) => other.lane.gpu !== item.lane.gpu);
}

export function describeItem(item, firstNs) {
  const where = `${item.lane.process.title}, ${item.lane.title}`;
  const when = `at ${asMoment(firstNs + item.start, 1)}`;
  const length = asTime(item.end - item.start);
  if (item.count > 1) {
    return [
      `${counted(item.count, 'event', 'events')}, merged`,
      `the longest is ${item.name.brief}`, `within ${length}, ${when}`, where
    ];
  }
  const [other] = linkedTo(item);
  const wait = other && Math.abs(item.start - other.start);
  return [
    item.name.text,
    isInstant(item) ?
        `${item.kind} ${when}` :
        `${item.kind}, ${item.open ? `not ended after ${length},` : length} ${
            when}`,
    item.bytes >= 0 && asBytes(item.bytes),
    item.detail,
    other &&
        (item.lane.gpu ?
             `launched by ${other.name.brief}, ${asTime(wait)} apart` :
             `launched ${other.name.brief}, ${asTime(wait)} apart`),
    where,
  ];
}
