// Paints what the timeline's view shows.
import {colorOfName, themeValue} from './dom.js';
import {firstFrom, isInstant, linkedTo} from './timeline_model.js';
import {asMoment, clamp, ticksOf} from './units.js';

export const ROW_HEIGHT = 18;
export const RULER_HEIGHT = 24;

const DARK_TEXT = '#14181f';
const WORK_COLORS = {
  communication: '#e69f00',
  kernel: '#0072b2',
  graph: '#0072b2',
  copy: '#009e73',
  call: '#aeb5c2'
};
export const TIMELINE_LEGEND = [
  {label: 'Scopes, by name', color: colorOfName('')},
  {label: 'Calls', color: WORK_COLORS.call},
  {label: 'Kernels', color: WORK_COLORS.kernel},
  {label: 'MPI and NCCL', color: WORK_COLORS.communication},
  {label: 'Copies', color: WORK_COLORS.copy},
];

function colorOfItem({name, kind}) {
  if (!name.color) name.color = colorOfName(name.text);
  return WORK_COLORS[name.group] || WORK_COLORS[kind] || name.color;
}

function clippedText(pen, text, x, y, width) {
  pen.save();
  pen.beginPath();
  pen.rect(x, y, width, ROW_HEIGHT);
  pen.clip();
  pen.fillText(text.slice(0, width / 3), x, y + ROW_HEIGHT / 2);
  pen.restore();
}

function paintWide(pen, item, left, right, y) {
  const color = colorOfItem(item);
  pen.fillStyle = color;
  pen.globalAlpha = item.name.matches ? clamp(item.density, 0.3, 1) : 0.12;
  pen.fillRect(
      left, y + 1,
      right - left - (right - left > 3 && item.count === 1 ? 0.7 : 0),
      ROW_HEIGHT - 2);
  if (right - left < 26 || !item.name.matches) return;
  pen.globalAlpha = 1;
  pen.fillStyle =
      color === WORK_COLORS.kernel && item.density > 0.6 ? '#fff' : DARK_TEXT;
  const text = item.count > 1 ?
      `${item.count} merged` :
      item.name.brief + (item.open ? ' (not ended)' : '');
  clippedText(pen, text, left + 3, y, right - left - 6);
}

// Narrow ones share a pixel, which is as strong as they fill it.
function paintRow(pen, view, row, y, theme) {
  let pixel = null;
  const flush = () => {
    if (!pixel) return;
    const {item, x, filled} = pixel;
    pen.fillStyle = isInstant(item) ? theme.ink : colorOfItem(item);
    pen.globalAlpha = !item.name.matches  ? 0.08 :
        view.searching || isInstant(item) ? 1 :
                                            clamp(filled, 0.35, 1);
    pen.fillRect(
        x, y + (isInstant(item) ? 5 : 1), 1,
        ROW_HEIGHT - (isInstant(item) ? 10 : 2));
    if (isInstant(item)) pen.fillRect(x - 2, y + 3, 5, 4);
    pixel = null;
  };
  for (let i = firstFrom(row, view.from);
       i < row.length && row[i].start <= view.to; i++) {
    const item = row[i];
    const left = Math.max(view.xOf(item.start), view.gutter);
    const right = Math.min(view.xOf(item.end), view.width);
    if (pixel && Math.floor(left) !== pixel.x) flush();
    if (right - left >= 1.5 && !isInstant(item)) {
      paintWide(pen, item, left, right, y);
    } else if (right >= left) {
      if (!pixel) pixel = {x: Math.floor(left), item, filled: 0};
      if (item.name.matches) pixel.item = item;
      pixel.filled += (right - left) * item.density;
    }
  }
  flush();
  pen.globalAlpha = 1;
}

function paintLine(pen, view, line, y, theme) {
  if (!line.lane) {
    pen.fillStyle = theme.well;
    pen.fillRect(0, y, view.width, ROW_HEIGHT);
    pen.fillStyle = theme.ink;
    pen.font = `600 ${theme.font}`;
    clippedText(
        pen, `${line.process.closed ? '+' : '\u2212'} ${line.process.title}`, 6,
        y, view.width);
    pen.font = theme.font;
    return;
  }
  if (line.first) {
    pen.fillStyle = theme.line;
    pen.fillRect(0, y, view.width, 0.5);
    pen.fillStyle = theme.soft;
    const more = line.hidden > 0 ? `+${line.hidden}` : '';
    clippedText(
        pen, line.lane.title, 16, y, view.gutter - 22 - 8 * more.length);
    pen.fillStyle = theme.accent;
    pen.fillText(more, view.gutter - 5 - 8 * more.length, y + ROW_HEIGHT / 2);
  }
  paintRow(pen, view, line.row, y, theme);
}

function paintMarked(pen, view, item, theme) {
  const boxOf = (one) => {
    const x = clamp(view.xOf(one.start), -1e4, 1e4);
    return {
      x,
      y: view.yOf(one),
      width: Math.max(clamp(view.xOf(one.end), -1e4, 1e4) - x, 2)
    };
  };
  pen.save();
  pen.beginPath();
  pen.rect(view.gutter, 0, view.width, view.height);
  pen.clip();
  pen.beginPath();
  const own = boxOf(item);
  pen.rect(own.x, own.y + 1, own.width, ROW_HEIGHT - 2);
  for (const other of linkedTo(item).slice(0, 200).map(boxOf)) {
    pen.rect(other.x, other.y + 1, other.width, ROW_HEIGHT - 2);
    pen.moveTo(own.x, own.y + ROW_HEIGHT / 2);
    pen.lineTo(other.x, other.y + ROW_HEIGHT / 2);
  }
  pen.strokeStyle = theme.ink;
  pen.lineWidth = 1.5;
  pen.stroke();
  pen.restore();
}

export function paintTimeline(pen, view) {
  const theme = {font: '12px system-ui, sans-serif'};
  for (const name of ['card', 'ink', 'soft', 'line', 'well', 'accent'])
    theme[name] = themeValue(name);
  pen.clearRect(0, 0, view.width, view.height);
  pen.font = theme.font;
  pen.textBaseline = 'middle';
  const {step, values} = ticksOf(
      view.firstNs + view.from, view.firstNs + view.to,
      (view.width - view.gutter) / 110, 1);
  pen.fillStyle = theme.well;
  for (const ns of values)
    pen.fillRect(Math.round(view.xOf(ns - view.firstNs)), 0, 1, view.height);
  const first = Math.floor(view.scroll / ROW_HEIGHT);
  view.lines.slice(first, first + view.height / ROW_HEIGHT + 1)
      .forEach(
          (line, i) => paintLine(
              pen, view, line,
              RULER_HEIGHT + (first + i) * ROW_HEIGHT - view.scroll, theme));
  for (const item of new Set([view.selected, view.hovered])) {
    if (item) paintMarked(pen, view, item, theme);
  }
  pen.fillStyle = theme.card;
  pen.fillRect(0, 0, view.width, RULER_HEIGHT);
  for (const ns of values) {
    const x = Math.round(view.xOf(ns - view.firstNs));
    pen.fillStyle = theme.line;
    pen.fillRect(x, 4, 1, RULER_HEIGHT - 4);
    pen.fillStyle = theme.soft;
    pen.fillText(
        asMoment(ns, step, view.firstNs + view.to), x + 4, RULER_HEIGHT / 2);
  }
}
