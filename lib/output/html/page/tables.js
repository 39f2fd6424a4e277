// The reports as tables, which a click on a heading sorts.
import {html, note, section} from './dom.js';
import {asCount, counted} from './units.js';

const FIRST_ROWS = 15;

// What is missing stays last.
function sortRows(rows, column, descending) {
  const {compare} = new Intl.Collator('en', {numeric: true});
  rows.sort(({[column]: [a]}, {[column]: [b]}) => {
    if (a === null || b === null) return (a === null) - (b === null);
    return (typeof a === 'string' ? compare(a, b) : a - b) *
        (descending ? -1 : 1);
  });
}

function tableOf({columns, rows, allRows, notes}) {
  let all = rows.length <= FIRST_ROWS + 5;
  const body = html('tbody');
  const cellOf = ([value, text], column) => html(
      'td', {
        class: columns[column].text && 'text',
        title: typeof value === 'string' && value !== text && value
      },
      text);
  const draw = () =>
      body.replaceChildren(...(all ? rows : rows.slice(0, FIRST_ROWS))
                               .map((row) => html('tr', {}, row.map(cellOf))));
  const sortBy = (column) => {
    const before = headings[column].getAttribute('aria-sort');
    const descending = before ? before === 'ascending' : !columns[column].text;
    for (const heading of headings) heading.removeAttribute('aria-sort');
    headings[column].setAttribute(
        'aria-sort', descending ? 'descending' : 'ascending');
    sortRows(rows, column, descending);
    draw();
  };
  const headings = columns.map(
      ({heading, text}, column) => html(
          'th', {scope: 'col', class: text && 'text'},
          html('button', {onclick: () => sortBy(column)}, heading)));
  const more = html(
      'button', {
        onclick: () => {
          all = !all;
          more.textContent =
              all ? 'Show fewer' : `Show all ${asCount(rows.length)}`;
          draw();
        }
      },
      `Show all ${asCount(rows.length)}`);
  draw();
  return [
    html(
        'div', {class: 'scroll'},
        html(
            'table', {class: !columns[columns.length - 1].text && 'narrow'},
            html('thead', {}, html('tr', {}, headings)), body)),
    !all && more,
    rows.length < allRows &&
        note(`The page has ${
            asCount(rows.length)} of these rows; --format csv gives all.`),
    notes.map((text) => note(text)),
  ];
}

export function tablesSection({tables}) {
  if (tables.length === 0) return null;
  const opened = [
    'hang', 'waits', 'scopes', 'kernels', 'mpi', 'diff', 'scaling',
    'scaling-scopes'
  ];
  return section(
      'tables', 'Tables',
      tables.map(
          (table) => html(
              'details', {
                id: `table-${table.report}`,
                open: opened.includes(table.report) && ''
              },
              html(
                  'summary', {}, table.title,
                  html(
                      'span', {class: 'note'},
                      counted(table.allRows, 'row', 'rows'))),
              tableOf(table))));
}
