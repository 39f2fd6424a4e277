// The tables of the span of time that the user has selected on the timeline.
// They count the events that begin in the span, as --from and --to do.
//
// `gpuprof view` computes them from the trace. Any other page sums its own
// items, which is exact only if none of them are merged.
import {html, note} from './dom.js';
import {drawTable} from './tables.js';
import {isInstant} from './timeline_model.js';
import {formatCount, formatTime, formatTimestamp} from './units.js';

const TITLES = {
  scope: 'Scopes',
  range: 'Scopes',
  kernel: 'Kernels',
  copy: 'Copies',
  graph: 'Graphs',
  call: 'API calls',
  openmp: 'OpenMP'
};

// Returns a table as PageTable (html/page.cc) encodes it. `sums` maps each name
// to {count, total, max}.
function encodeTable(title, sums) {
  const time = (ns) => [ns, formatTime(ns)];
  const rows = [...sums]
                   .sort(([, a], [, b]) => b.total - a.total)
                   .map(
                       ([name, {count, total, max}]) => [
                           [count, formatCount(count)], time(total),
                           time(Math.round(total / count)), time(max),
                           [name.text, name.shortName]]);
  const columns = ['Count', 'Total', 'Mean', 'Max', 'Name'].map(
      (heading) => ({heading, isText: heading === 'Name'}));
  return {title, columns, rows, totalRows: rows.length, notes: []};
}

function sumItems(timeline, axis, {from, to}) {
  const items = timeline.processes.flatMap((process) => process.tracks)
                    .flatMap((track) => track.rows)
                    .flat()
                    .filter((item) => !isInstant(item) && item.start < to);
  if (axis.omittedProcesses > 0 || timeline.omittedEvents > 0 ||
      items.some((item) => item.count > 1 && item.end >= from)) {
    throw new Error(
        'This page lacks some events of the span. Use gpuprof view, or ' +
        'gpuprof stats with --from and --to.');
  }
  const tables = new Map();
  for (const {kind, name, start, end, open} of items) {
    if (start < from || open) continue;
    if (!tables.has(TITLES[kind])) tables.set(TITLES[kind], new Map());
    const sums = tables.get(TITLES[kind]);
    const {count = 0, total = 0, max = 0} = sums.get(name) ?? {};
    sums.set(name, {
      count: count + 1,
      total: total + end - start,
      max: Math.max(max, end - start)
    });
  }
  return [...tables].map(([title, sums]) => encodeTable(title, sums));
}

// Returns a promise of the elements that show the tables of `span`. `server` is
// null unless the page is from `gpuprof view`.
export async function drawSpanTables({timeline, axis}, server, span) {
  const [from, to] = [span.from, span.to].map((ns) => axis.firstNs + ns);
  const heading = html(
      'h3', {'data-from-ns': from, 'data-to-ns': to},
      `The events that begin in the ${formatTime(to - from)} from ${
          formatTimestamp(from, 1, to)}`);
  try {
    const tables = server ? (await server.get('tables', span)).tables :
                            sumItems(timeline, axis, span);
    if (tables.length === 0) return [heading, note('There are none.')];
    return [
      heading,
      ...tables.map(
          (table) => html(
              'details', {open: ''}, html('summary', {}, table.title),
              drawTable(table)))
    ];
  } catch (error) {
    return [heading, note(error.message)];
  }
}
