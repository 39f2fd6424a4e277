// Paints a TimelineView (timeline_view.js) on a canvas: the rows of events,
// their labels, the time ruler, and the outlines of the selected and hovered
// events.
//
// An item is one event, or several merged events if count > 1. A track is a
// thread or GPU stream, and has rows of items. The gutter is the column of
// track titles on the left. Linked items are a launch call and its GPU work.
import {colorOfName, cssVariable} from './dom.js';
import {firstVisibleIndex, isInstant, linkedItems, messagesOf, requestFlows} from './timeline_model.js';
import {clamp, formatTimestamp, niceTicks} from './units.js';

export const ROW_HEIGHT = 18;
export const RULER_HEIGHT = 24;

// More arrows than this would hide the events.
const MAX_ARROWS = 150;
const DARK_TEXT = '#14181f';
const KIND_COLORS = {
  communication: '#e69f00',
  kernel: '#0072b2',
  graph: '#0072b2',
  copy: '#009e73',
  call: '#aeb5c2'
};
export const TIMELINE_LEGEND = [
  {label: 'Scopes, by name', color: colorOfName('')},
  {label: 'Calls', color: KIND_COLORS.call},
  {label: 'Kernels', color: KIND_COLORS.kernel},
  {label: 'MPI and NCCL', color: KIND_COLORS.communication},
  {label: 'Copies', color: KIND_COLORS.copy},
];

// name.group is 'communication' for MPI and NCCL, and otherwise empty. Kinds
// without a colour of their own, such as scopes, are coloured by name.
function colorOfItem({name, kind}) {
  if (!name.color) name.color = colorOfName(name.text);
  return KIND_COLORS[name.group] || KIND_COLORS[kind] || name.color;
}

// Draws text in a row, clipped to `width`. To save work, a long text is first
// cut to one character per 3 pixels. Characters are wider than that, so nothing
// visible is lost.
function clippedText(ctx, text, x, y, width) {
  ctx.save();
  ctx.beginPath();
  ctx.rect(x, y, width, ROW_HEIGHT);
  ctx.clip();
  ctx.fillText(text.slice(0, width / 3), x, y + ROW_HEIGHT / 2);
  ctx.restore();
}

// Paints an item that is at least 1.5 pixels wide, with its name if there is
// room. Items that do not match the search are faded.
function paintBox(ctx, item, left, right, y) {
  const color = colorOfItem(item);
  ctx.fillStyle = color;
  ctx.globalAlpha = item.name.matches ? clamp(item.density, 0.3, 1) : 0.12;
  ctx.fillRect(
      left, y + 1,
      right - left - (right - left > 3 && item.count === 1 ? 0.7 : 0),
      ROW_HEIGHT - 2);
  if (right - left < 26 || !item.name.matches) return;
  ctx.globalAlpha = 1;
  ctx.fillStyle =
      color === KIND_COLORS.kernel && item.density > 0.6 ? '#fff' : DARK_TEXT;
  const text = item.count > 1 ?
      `${item.count} merged` :
      item.name.shortName + (item.open ? ' (unfinished)' : '');
  clippedText(ctx, text, left + 3, y, right - left - 6);
}

// Paints the visible items of a row. Narrow items that start in the same pixel
// are painted together as one line, whose opacity is the fraction of the pixel
// that they cover.
function paintRow(ctx, view, row, y, theme) {
  let pixel = null;
  const flush = () => {
    if (!pixel) return;
    const {item, x, coverage} = pixel;
    ctx.fillStyle = isInstant(item) ? theme.text : colorOfItem(item);
    ctx.globalAlpha = !item.name.matches   ? 0.08 :
        view.searchText || isInstant(item) ? 1 :
                                             clamp(coverage, 0.35, 1);
    ctx.fillRect(
        x, y + (isInstant(item) ? 5 : 1), 1,
        ROW_HEIGHT - (isInstant(item) ? 10 : 2));
    if (isInstant(item)) ctx.fillRect(x - 2, y + 3, 5, 4);
    pixel = null;
  };
  for (let i = firstVisibleIndex(row, view.from);
       i < row.length && row[i].start <= view.to; i++) {
    const item = row[i];
    const left = Math.max(view.xOf(item.start), view.gutter);
    const right = Math.min(view.xOf(item.end), view.width);
    if (pixel && Math.floor(left) !== pixel.x) flush();
    if (right - left >= 1.5 && !isInstant(item)) {
      paintBox(ctx, item, left, right, y);
    } else if (right >= left) {
      if (!pixel) pixel = {x: Math.floor(left), item, coverage: 0};
      if (item.name.matches) pixel.item = item;
      pixel.coverage += (right - left) * item.density;
    }
  }
  flush();
  ctx.globalAlpha = 1;
}

// Paints one of view.lines: either a process's heading, or a row. The first row
// of a track has the track's title and its number of hidden rows.
function paintLine(ctx, view, line, y, theme) {
  if (!line.track) {
    ctx.fillStyle = theme.shade;
    ctx.fillRect(0, y, view.width, ROW_HEIGHT);
    ctx.fillStyle = theme.text;
    ctx.font = `600 ${theme.font}`;
    clippedText(
        ctx, `${line.process.collapsed ? '+' : '\u2212'} ${line.process.title}`,
        6, y, view.width);
    ctx.font = theme.font;
    return;
  }
  if (line.isFirst) {
    ctx.fillStyle = theme.border;
    ctx.fillRect(0, y, view.width, 0.5);
    ctx.fillStyle = theme.muted;
    const hiddenLabel = line.hiddenRows > 0 ? `+${line.hiddenRows}` : '';
    clippedText(
        ctx, line.track.title, 16, y,
        view.gutter - 22 - 8 * hiddenLabel.length);
    ctx.fillStyle = theme.accent;
    ctx.fillText(
        hiddenLabel, view.gutter - 5 - 8 * hiddenLabel.length,
        y + ROW_HEIGHT / 2);
  }
  paintRow(ctx, view, line.row, y, theme);
}

// Returns the arrows that start or end at `item`, each as [item, time, item,
// time]: from a launch call to its GPU work, and from a send to the end of the
// call that completes its receive.
function arrowsOf(item) {
  const launches = linkedItems(item).slice(0, MAX_ARROWS + 1).map((other) => {
    const [call, work] = item.track.isGpu ? [other, item] : [item, other];
    return [call, call.start, work, work.start];
  });
  return launches.concat(messagesOf(item).map(
      ({send, receive}) => [send, send.start, receive, receive.end]));
}

// Returns the arrows that end at a visible item, or none if they are too many.
function visibleArrows(view) {
  const arrows = [];
  for (const {row = []} of view.visibleLines()) {
    for (let i = firstVisibleIndex(row, view.from);
         i < row.length && row[i].start <= view.to; i++) {
      if (row[i].messages.length === 0 && !row[i].track.isGpu) continue;
      arrows.push(...arrowsOf(row[i]).filter((arrow) => arrow[2] === row[i]));
      if (arrows.length > MAX_ARROWS) return [];
    }
  }
  return arrows;
}

function paintArrows(ctx, view, arrows, color) {
  ctx.save();
  ctx.beginPath();
  ctx.rect(view.gutter, 0, view.width, view.height);
  ctx.clip();
  ctx.beginPath();
  for (const [source, sourceTime, target, targetTime] of arrows) {
    // The coordinates are clamped, because a deep zoom makes them huge.
    const [fromX, toX] =
        [sourceTime, targetTime].map((ns) => clamp(view.xOf(ns), -1e6, 1e6));
    const [fromY, toY] =
        [source, target].map((item) => view.yOf(item) + ROW_HEIGHT / 2);
    const angle = Math.atan2(toY - fromY, toX - fromX);
    ctx.moveTo(fromX, fromY);
    ctx.lineTo(toX, toY);
    for (const side of [angle - 0.4, angle + 0.4]) {
      ctx.moveTo(toX, toY);
      ctx.lineTo(toX - 7 * Math.cos(side), toY - 7 * Math.sin(side));
    }
  }
  ctx.strokeStyle = color;
  ctx.stroke();
  ctx.restore();
}

function paintSelectedSpan(ctx, view, theme) {
  const [left, right] = [view.selectedSpan.from, view.selectedSpan.to].map(
      (ns) => clamp(view.xOf(ns), view.gutter, view.width));
  ctx.fillStyle = theme.accent;
  ctx.globalAlpha = 0.15;
  ctx.fillRect(left, 0, right - left, view.height);
  ctx.globalAlpha = 1;
}

// Outlines `item` and up to 200 linked items. The items of its requests are
// connected in order of time.
function paintHighlight(ctx, view, item, theme) {
  // The coordinates are clamped, because a deep zoom makes them huge.
  const boxOf = (target) => {
    const x = clamp(view.xOf(target.start), -1e4, 1e4);
    return {
      x,
      y: view.yOf(target),
      width: Math.max(clamp(view.xOf(target.end), -1e4, 1e4) - x, 2)
    };
  };
  ctx.save();
  ctx.beginPath();
  ctx.rect(view.gutter, 0, view.width, view.height);
  ctx.clip();
  ctx.beginPath();
  const box = boxOf(item);
  ctx.rect(box.x, box.y + 1, box.width, ROW_HEIGHT - 2);
  for (const other of linkedItems(item).slice(0, 200).map(boxOf)) {
    ctx.rect(other.x, other.y + 1, other.width, ROW_HEIGHT - 2);
  }
  for (const flow of requestFlows(item).slice(0, 64)) {
    const boxes = flow.slice(0, 200).map(boxOf);
    for (const {x, y, width} of boxes)
      ctx.rect(x, y + 1, width, ROW_HEIGHT - 2);
    ctx.moveTo(boxes[0].x, boxes[0].y + ROW_HEIGHT / 2);
    for (const {x, y} of boxes) ctx.lineTo(x, y + ROW_HEIGHT / 2);
  }
  ctx.strokeStyle = theme.text;
  ctx.lineWidth = 1.5;
  ctx.stroke();
  ctx.restore();
}

// Paints from back to front: grid lines, rows, outlines, and last the ruler,
// which covers the rows that have scrolled under it.
export function paintTimeline(ctx, view) {
  const theme = {font: '12px system-ui, sans-serif'};
  for (const name of ['card', 'text', 'muted', 'border', 'shade', 'accent'])
    theme[name] = cssVariable(name);
  ctx.clearRect(0, 0, view.width, view.height);
  ctx.font = theme.font;
  ctx.textBaseline = 'middle';
  const {step, values} = niceTicks(
      view.firstNs + view.from, view.firstNs + view.to,
      (view.width - view.gutter) / 110, 1);
  ctx.fillStyle = theme.shade;
  for (const ns of values)
    ctx.fillRect(Math.round(view.xOf(ns - view.firstNs)), 0, 1, view.height);
  const first = Math.floor(view.scroll / ROW_HEIGHT);
  view.visibleLines().forEach(
      (line, i) => paintLine(
          ctx, view, line,
          RULER_HEIGHT + (first + i) * ROW_HEIGHT - view.scroll, theme));
  if (view.selectedSpan) paintSelectedSpan(ctx, view, theme);
  if (view.showsArrows)
    paintArrows(ctx, view, visibleArrows(view), theme.muted);
  for (const item of new Set([view.selected, view.hovered])) {
    if (!item) continue;
    paintHighlight(ctx, view, item, theme);
    paintArrows(ctx, view, arrowsOf(item), theme.text);
  }
  ctx.fillStyle = theme.card;
  ctx.fillRect(0, 0, view.width, RULER_HEIGHT);
  for (const ns of values) {
    const x = Math.round(view.xOf(ns - view.firstNs));
    ctx.fillStyle = theme.border;
    ctx.fillRect(x, 4, 1, RULER_HEIGHT - 4);
    ctx.fillStyle = theme.muted;
    ctx.fillText(
        formatTimestamp(ns, step, view.firstNs + view.to), x + 4,
        RULER_HEIGHT / 2);
  }
}
