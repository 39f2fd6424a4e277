// The section "Tables": each report as a collapsible table, which a click on a
// column heading sorts. PageTable (html/page.cc) encodes the data. Each cell is
// [value to sort by, text to show].
import {html, note, section} from './dom.js';
import {formatCount, pluralize} from './units.js';

const COLLAPSED_ROWS = 15;

// Missing values (null) sort last in both directions.
function sortRows(rows, column, descending) {
  const {compare} = new Intl.Collator('en', {numeric: true});
  rows.sort(({[column]: [a]}, {[column]: [b]}) => {
    if (a === null || b === null) return (a === null) - (b === null);
    return (typeof a === 'string' ? compare(a, b) : a - b) *
        (descending ? -1 : 1);
  });
}

export function drawTable({columns, rows, totalRows, notes}) {
  // A table is not collapsed to hide five rows or fewer.
  let showAll = rows.length <= COLLAPSED_ROWS + 5;
  const body = html('tbody');
  const drawCell = ([value, text], column) => html(
      'td', {
        class: columns[column].isText && 'text',
        title: typeof value === 'string' && value !== text && value
      },
      text);
  const draw = () => body.replaceChildren(
      ...(showAll ? rows : rows.slice(0, COLLAPSED_ROWS))
          .map((row) => html('tr', {}, row.map(drawCell))));
  // The first click sorts numbers in descending and text in ascending order.
  // Each further click reverses the order.
  const sortBy = (column) => {
    const previous = headings[column].getAttribute('aria-sort');
    const descending =
        previous ? previous === 'ascending' : !columns[column].isText;
    for (const heading of headings) heading.removeAttribute('aria-sort');
    headings[column].setAttribute(
        'aria-sort', descending ? 'descending' : 'ascending');
    sortRows(rows, column, descending);
    draw();
  };
  const headings = columns.map(
      ({heading, isText}, column) => html(
          'th', {scope: 'col', class: isText && 'text'},
          html('button', {onclick: () => sortBy(column)}, heading)));
  const showAllLabel = `Show all ${formatCount(rows.length)}`;
  const onclick = () => {
    showAll = !showAll;
    toggle.textContent = showAll ? 'Show fewer' : showAllLabel;
    draw();
  };
  const toggle = html('button', {onclick}, showAllLabel);
  draw();
  return [
    html(
        'div', {class: 'scroll'},
        html(
            'table', {class: !columns[columns.length - 1].isText && 'narrow'},
            html('thead', {}, html('tr', {}, headings)), body)),
    !showAll && toggle,
    rows.length < totalRows &&
        note(
            `Only ${formatCount(rows.length)} rows are included. ` +
            'Use --format csv to get all of them.'),
    notes.map((text) => note(text)),
  ];
}

export function tablesSection({tables}) {
  if (tables.length === 0) return null;
  const openByDefault = [
    'hang', 'drift', 'waits', 'scopes-ranks', 'scopes', 'kernels', 'mpi',
    'diff', 'diff-metadata', 'metadata', 'work', 'requests', 'requests-tail',
    'scaling', 'scaling-scopes'
  ];
  return section(
      'tables', 'Tables',
      tables.map(
          (table) => html(
              'details', {
                id: `table-${table.report}`,
                open: openByDefault.includes(table.report) && ''
              },
              html(
                  'summary', {}, table.title,
                  html(
                      'span', {class: 'note'},
                      pluralize(table.totalRows, 'row', 'rows'))),
              drawTable(table))));
}
