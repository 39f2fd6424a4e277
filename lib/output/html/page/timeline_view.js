// The state of the timeline's view: the visible time range, the visible rows,
// the selection and the search. Also converts between times, items and canvas
// coordinates. Times are nanoseconds since the job's first event.
//
// timeline.js creates one view from the decoded data of timeline_model.js. A
// track is a thread or GPU stream, and has rows of items. An item is one event,
// or several merged events. Linked items are a launch call and its GPU work.
import {distanceTo, linkedItems, nearestItem} from './timeline_model.js';
import {ROW_HEIGHT, RULER_HEIGHT} from './timeline_paint.js';
import {clamp} from './units.js';

export class TimelineView {
  constructor(timeline, axis) {
    Object.assign(this, {
      processes: timeline.processes,
      names: timeline.namesByKey,
      firstNs: axis.firstNs,
      span: Math.max(axis.spanNs, 1),
      gutter: 0,  // The width of the track titles. All sizes are in CSS pixels.
      width: 1,
      height: 1,
      scroll: 0,
      selected: null,
      hovered: null,
      searchText: '',
      selectedSpan: null,  // {from, to}
      showsArrows: true,
    });
    this.show(0, this.span);
  }

  // Collapses every track to its first `depth` rows. A thread's rows are its
  // levels of nested scopes. GPU tracks, and rows of events without a duration,
  // are always shown.
  setDepth(depth) {
    this.depth = depth;
    for (const track of this.processes.flatMap((process) => process.tracks))
      track.expanded = false;
    this.layOut();
  }

  // Rebuilds `lines`, which has a heading for each process and an entry for
  // each visible row, from top to bottom. `lineIndex` maps each visible
  // process, track and row to its first line.
  layOut() {
    this.lines = [];
    this.lineIndex = new Map();
    for (const process of this.processes) {
      this.lineIndex.set(process, this.lines.length);
      this.lines.push({process});
      for (const track of process.collapsed ? [] : process.tracks) {
        this.lineIndex.set(track, this.lines.length);
        const rows = track.rows.filter(
            (row, i) => track.expanded || track.isGpu || i < this.depth ||
                row.source.hasInstants);
        rows.forEach((row, i) => {
          this.lineIndex.set(row, this.lines.length);
          this.lines.push({
            process,
            track,
            row,
            isFirst: i === 0,
            hiddenRows: track.rows.length - rows.length
          });
        });
      }
    }
  }

  // The span includes an event that begins at the right edge.
  visibleSpan() {
    return {from: Math.ceil(this.from), to: Math.floor(this.to) + 1};
  }

  // Whether the user has neither zoomed in nor selected anything.
  isUndisturbed() {
    return this.to - this.from >= this.span && !this.selected &&
        !this.selectedSpan;
  }

  visibleLines() {
    const first = Math.floor(this.scroll / ROW_HEIGHT);
    return this.lines.slice(first, first + this.height / ROW_HEIGHT + 1);
  }

  // Call this after rows have got new items. It finds the selected event among
  // them.
  refresh() {
    this.layOut();
    this.markMatches();
    this.hovered = null;
    const old = this.selected;
    if (!old) return;
    const isSame = ({start, end, name, count}) => start === old.start &&
        end === old.end && name === old.name && count === old.count;
    this.selected = old.row.source.items.find(isSame) ?? null;
  }

  // Sets the visible time range, which stays within the job and is at least 20
  // ns long.
  show(from, to) {
    const length = clamp(to - from, Math.min(20, this.span), this.span);
    this.from = clamp((from + to - length) / 2, 0, this.span - length);
    this.to = this.from + length;
  }

  // Multiplies the length of the visible range by `factor`. The time `center`
  // keeps its position.
  zoom(factor, center = this.focusTime()) {
    if (factor < 1 && this.to - this.from <= 20) return;
    this.show(
        center - (center - this.from) * factor,
        center + (this.to - center) * factor);
  }

  // Moves the visible range by a fraction of its length.
  pan(fraction) {
    const shift = fraction * (this.to - this.from);
    this.show(this.from + shift, this.to + shift);
  }

  // Zooms to `item` and its linked items, with a margin.
  zoomTo(item) {
    const items = [item, ...linkedItems(item).slice(0, 200)];
    const from = Math.min(...items.map((other) => other.start));
    const to = Math.max(...items.map((other) => other.end));
    const margin = to === from ? (this.to - this.from) / 20 : (to - from) / 2;
    this.show(from - margin, to + margin);
  }

  // Returns the middle of the visible part of the selected item, or else the
  // middle of the view.
  focusTime() {
    const item = this.selected;
    const visible = item && item.end >= this.from && item.start <= this.to;
    return visible ?
        (Math.max(item.start, this.from) + Math.min(item.end, this.to)) / 2 :
        (this.from + this.to) / 2;
  }

  // Selects `item`, which may be null, and brings it into view.
  select(item) {
    this.selected = item;
    if (!item) return;
    if (!this.lineIndex.has(item.row)) {
      item.track.expanded = true;
      item.track.process.collapsed = false;
      this.layOut();
    }
    const half = (this.to - this.from) / 2;
    if (item.end < this.from || item.start > this.to)
      this.show(item.start - half, item.start + half);
    const top = this.lineIndex.get(item.row) * ROW_HEIGHT;
    this.scroll = clamp(
        this.scroll, top + 2 * ROW_HEIGHT + RULER_HEIGHT - this.height,
        top - ROW_HEIGHT);
  }

  // Moves the selection along its row by `itemStep` items or, if `itemStep` is
  // zero, down by `rowStep` rows. Both arguments are -1, 0 or 1.
  moveSelection(rowStep, itemStep) {
    const rows =
        this.lines.map((line) => line.row).filter((row) => row?.length);
    if (rows.length === 0) return;
    const time = this.focusTime();
    if (!this.selected) return this.select(nearestItem(rows[0], time));
    const neighbor = (list, element, step) =>
        list[clamp(list.indexOf(element) + step, 0, list.length - 1)];
    const item = this.selected;
    if (itemStep !== 0) return this.select(neighbor(item.row, item, itemStep));
    this.select(nearestItem(neighbor(rows, item.row, rowStep), time));
  }

  // Marks the names that contain the search text, ignoring case.
  markMatches() {
    for (const name of this.names.values())
      name.matches = name.text.toLowerCase().includes(this.searchText);
  }

  // Returns the items whose names contain `text`, sorted by start time.
  search(text) {
    this.searchText = text.toLowerCase();
    this.markMatches();
    if (text === '') return [];
    return this.processes.flatMap((process) => process.tracks)
        .flatMap((track) => track.rows)
        .flatMap((row) => row.filter((item) => item.name.matches))
        .sort((a, b) => a.start - b.start);
  }

  xOf(time) {
    return this.gutter +
        (time - this.from) / (this.to - this.from) * (this.width - this.gutter);
  }

  timeAt(x) {
    return this.from +
        (x - this.gutter) / (this.width - this.gutter) * (this.to - this.from);
  }

  // Returns the top of the item's row. An item in a hidden row is placed on the
  // first line of its track, or of its process if that is collapsed.
  yOf(item) {
    const container = [item.row, item.track, item.track.process].find(
        (other) => this.lineIndex.has(other));
    return RULER_HEIGHT + this.lineIndex.get(container) * ROW_HEIGHT -
        this.scroll;
  }

  lineAt(y) {
    return y < RULER_HEIGHT ?
        null :
        this.lines[Math.floor((y - RULER_HEIGHT + this.scroll) / ROW_HEIGHT)];
  }

  // Returns the item within 3 pixels of the point, or null.
  itemAt(x, y) {
    const line = this.lineAt(y);
    if (!line || !line.row?.length || x < this.gutter) return null;
    const item = nearestItem(line.row, this.timeAt(x));
    return distanceTo(item, this.timeAt(x)) <=
            this.timeAt(x + 3) - this.timeAt(x) ?
        item :
        null;
  }
}
