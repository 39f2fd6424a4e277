// Decodes the timeline's data (see html/timeline.cc), and looks up and
// describes its items. timeline.js calls decodeTimeline once, before the other
// functions are used.
//
// A process has tracks (threads and streams), a track has rows, and a row is an
// array of items sorted by start time. An item is one event, or several merged
// events if count > 1. Times are nanoseconds since the job's first event. A
// source is a row as it was encoded. Items that overlap make it several rows.
import {formatBytes, formatTime, formatTimestamp, pluralize} from './units.js';

const MAX_OVERLAP_ROWS = 48;
const NO_WORDS = [];

function wordsOf(text) {
  return text ? text.split(' ') : NO_WORDS;
}

// Converts one row from an array per field to an object per item. Start times
// and correlation ids are stored as differences, and `kind` as 2 * (index into
// timeline.kinds) + (1 if the event never ended). A correlation id links a
// launch call to its GPU work, and is otherwise 0. `density` is the fraction of
// a merged item that its events cover. Among items with the same start, those
// of zero length come first, and then the longest.
function decodeItems(columns, names, kinds, track) {
  let start = 0;
  let correlation = 0;
  return columns.start
      .map((delta, i) => {
        start += delta;
        correlation += columns.correlation[i];
        return {
          start,
          correlation,
          track,
          row: null,
          maxEnd: 0,
          end: start + columns.duration[i],
          count: columns.count[i],
          density: columns.count[i] === 1 ? 1 : columns.busy[i] / 100,
          name: names[columns.name[i]],
          kind: kinds[columns.kind[i] >> 1],
          open: columns.kind[i] % 2 === 1,
          bytes: columns.bytes[i],
          detail: columns.detail?.[i] ?? '',
          requests: wordsOf(columns.requests?.[i]),
          messages: wordsOf(columns.messages?.[i]),
        };
      })
      .sort(
          (a, b) => a.start - b.start ||
              (a.end > a.start) - (b.end > b.start) || b.end - a.end);
}

// Distributes items that overlap in time over several rows. Beyond
// MAX_OVERLAP_ROWS, they overlap in the last row. An item's `maxEnd` is the
// latest end in its row up to that item. Unlike `end` it never decreases, which
// allows binary search.
function packIntoRows(items) {
  const rows = [];
  const rowEnd = (row) =>
      row.length === 0 ? -Infinity : row[row.length - 1].maxEnd;
  for (const item of items) {
    let index = rows.findIndex((row) => rowEnd(row) <= item.start);
    if (index < 0)
      index =
          rows.length < MAX_OVERLAP_ROWS ? rows.push([]) - 1 : rows.length - 1;
    item.row = rows[index];
    item.maxEnd = Math.max(rowEnd(item.row), item.end);
    item.row.push(item);
  }
  return rows;
}

// Returns the job's one object for each of the encoded names. Its `matches`
// says whether it matches the current search.
function decodeNames(timeline, encoded) {
  return encoded.map(([text, shortName, group]) => {
    const key = JSON.stringify([text, shortName, group]);
    if (!timeline.namesByKey.has(key)) {
      timeline.namesByKey.set(
          key, {text, shortName: shortName || text, group, matches: true});
    }
    return timeline.namesByKey.get(key);
  });
}

// Makes the track's rows from its sources. A source keeps one row even if it
// has no items in the loaded range.
function packTrack(track) {
  track.rows = track.sources.flatMap((source) => {
    const rows = source.items.length > 0 ? packIntoRows(source.items) : [[]];
    return rows.map((row) => Object.assign(row, {source}));
  });
}

// Decodes `timeline` in place.
export function decodeTimeline(timeline) {
  timeline.namesByKey = new Map();
  const names = decodeNames(timeline, timeline.names);
  for (const process of timeline.processes) {
    process.timeline = timeline;
    for (const track of process.tracks) {
      track.process = process;
      track.sources = track.rows.map((columns) => {
        const items = decodeItems(columns, names, timeline.kinds, track);
        return {
          id: columns.id,
          track,
          items,
          overview: items,
          isMerged: items.some((item) => item.count > 1),
          hasInstants: isInstant(items[0])
        };
      });
      packTrack(track);
    }
  }
}

// Gives each of `sources` the items of `detail` within `range`, and its first
// items elsewhere. `detail` comes from Timeline::EncodeRange.
export function replaceItems(timeline, sources, detail, range) {
  const names = decodeNames(timeline, detail.names);
  sources.forEach((source, i) => {
    const {overview, track} = source;
    source.loaded = range;
    source.items =
        overview.filter((item) => item.end < range.from)
            .concat(
                decodeItems(detail.rows[i], names, timeline.kinds, track),
                overview.filter((item) => item.start > range.to))
            .sort((a, b) => a.start - b.start);
    track.process.byCorrelation = track.process.byRequest = null;
  });
  timeline.byMessage = null;
  new Set(sources.map((source) => source.track)).forEach(packTrack);
}

// Whether the item has no duration. A 'mark' is a named point in time, and a
// 'step' is the boundary between two iterations of the main loop.
export function isInstant(item) {
  return item.kind === 'mark' || item.kind.startsWith('step');
}

// Returns the index of the first item that ends at or after `time`, or the
// row's length if there is none.
export function firstVisibleIndex(row, time) {
  let low = 0;
  for (let high = row.length; low < high;) {
    const middle = (low + high) >> 1;
    if (row[middle].maxEnd < time)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

export function distanceTo(item, time) {
  return Math.max(item.start - time, time - item.end, 0);
}

export function nearestItem(row, time) {
  const index = Math.min(firstVisibleIndex(row, time), row.length - 1);
  return index > 0 &&
          distanceTo(row[index - 1], time) < distanceTo(row[index], time) ?
      row[index - 1] :
      row[index];
}

// Returns the GPU work of a launch call, or the launch call of GPU work, as an
// array. Builds the process's index of correlation ids on first use.
export function linkedItems(item) {
  if (item.correlation === 0) return [];
  const process = item.track.process;
  if (!process.byCorrelation) {
    const map = process.byCorrelation = new Map();
    for (const other of process.tracks.flatMap((track) => track.rows).flat()) {
      if (other.correlation === 0) continue;
      if (!map.has(other.correlation)) map.set(other.correlation, []);
      map.get(other.correlation).push(other);
    }
  }
  return (process.byCorrelation.get(item.correlation) ?? [])
      .filter((other) => other.track.isGpu !== item.track.isGpu);
}

// Returns, for each request to which the item belongs, the items of that
// request in order of time. Builds the process's index of requests on first
// use.
export function requestFlows(item) {
  if (item.requests.length === 0) return [];
  const process = item.track.process;
  if (!process.byRequest) {
    const map = process.byRequest = new Map();
    const linked = process.tracks.flatMap((track) => track.rows)
                       .flat()
                       .filter((other) => other.requests.length > 0);
    for (const other of linked.sort(
             (a, b) => a.start - b.start || b.end - a.end)) {
      for (const request of other.requests) {
        if (!map.has(request)) map.set(request, []);
        map.get(request).push(other);
      }
    }
  }
  return item.requests.map(
      (request) => process.byRequest.get(request) ?? [item]);
}

// Returns {send, receive}, two items, for each MPI message that the item sends
// or receives and whose other end is loaded. Builds the job's index on first
// use.
export function messagesOf(item) {
  if (item.messages.length === 0) return [];
  const timeline = item.track.process.timeline;
  if (!timeline.byMessage) {
    const map = timeline.byMessage = new Map();
    for (const {tracks} of timeline.processes) {
      for (const other of tracks.flatMap((track) => track.rows).flat()) {
        for (const end of other.messages) map.set(end, other);
      }
    }
  }
  return item.messages
      .map((end) => ({
             send: timeline.byMessage.get(`s${end.slice(1)}`),
             receive: timeline.byMessage.get(`r${end.slice(1)}`)
           }))
      .filter(({send, receive}) => send && receive);
}

// Returns the lines of the item's tooltip. Lines that do not apply are falsy.
export function describeItem(item, firstNs) {
  const where = `${item.track.process.title}, ${item.track.title}`;
  const when = `at ${formatTimestamp(firstNs + item.start, 1)}`;
  const length = formatTime(item.end - item.start);
  if (item.count > 1) {
    return [
      `${pluralize(item.count, 'event', 'events')}, merged`,
      `the longest is ${item.name.shortName}`, `within ${length}, ${when}`,
      where
    ];
  }
  const [other] = linkedItems(item);
  const delay = other && Math.abs(item.start - other.start);
  return [
    item.name.text,
    isInstant(item) ?
        `${item.kind} ${when}` :
        `${item.kind}, ${item.open ? `unfinished after ${length},` : length} ${
            when}`,
    item.bytes >= 0 && formatBytes(item.bytes),
    ...item.detail.split('\n'),
    other &&
        (item.track.isGpu ?
             `launched by ${other.name.shortName}, ${formatTime(delay)} apart` :
             `launched ${other.name.shortName}, ${formatTime(delay)} apart`),
    where,
  ];
}
