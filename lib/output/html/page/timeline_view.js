// Which time and which rows the timeline shows. Times count from the first
// event.
import {distanceTo, isInstant, linkedTo, nearestIn} from './timeline_model.js';
import {ROW_HEIGHT, RULER_HEIGHT} from './timeline_paint.js';
import {clamp} from './units.js';

export class TimelineView {
  constructor(timeline, axis) {
    Object.assign(this, {
      processes: timeline.processes,
      names: timeline.names,
      firstNs: axis.first,
      span: Math.max(axis.span, 1),
      gutter: 0,
      width: 1,
      height: 1,
      scroll: 0,
      selected: null,
      hovered: null,
      searching: false,
    });
    this.show(0, this.span);
  }

  // Each lane shows at most that many rows, until it is opened.
  setDepth(depth) {
    this.depth = depth;
    for (const lane of this.processes.flatMap((process) => process.lanes))
      lane.opened = false;
    this.layOut();
  }

  layOut() {
    this.lines = [];
    this.lineOf = new Map();
    for (const process of this.processes) {
      this.lineOf.set(process, this.lines.length);
      this.lines.push({process});
      for (const lane of process.closed ? [] : process.lanes) {
        this.lineOf.set(lane, this.lines.length);
        const rows = lane.rows.filter(
            (row, i) =>
                lane.opened || lane.gpu || i < this.depth || isInstant(row[0]));
        rows.forEach((row, i) => {
          this.lineOf.set(row, this.lines.length);
          this.lines.push({
            process,
            lane,
            row,
            first: i === 0,
            hidden: lane.rows.length - rows.length
          });
        });
      }
    }
  }

  show(from, to) {
    const length = clamp(to - from, Math.min(20, this.span), this.span);
    this.from = clamp((from + to - length) / 2, 0, this.span - length);
    this.to = this.from + length;
  }

  zoom(factor, around = this.focus()) {
    if (factor < 1 && this.to - this.from <= 20) return;
    this.show(
        around - (around - this.from) * factor,
        around + (this.to - around) * factor);
  }

  pan(part) {
    const by = part * (this.to - this.from);
    this.show(this.from + by, this.to + by);
  }

  zoomTo(item) {
    const all = [item, ...linkedTo(item).slice(0, 200)];
    const from = Math.min(...all.map((one) => one.start));
    const to = Math.max(...all.map((one) => one.end));
    const margin = to === from ? (this.to - this.from) / 20 : (to - from) / 2;
    this.show(from - margin, to + margin);
  }

  focus() {
    const item = this.selected;
    const visible = item && item.end >= this.from && item.start <= this.to;
    return visible ?
        (Math.max(item.start, this.from) + Math.min(item.end, this.to)) / 2 :
        (this.from + this.to) / 2;
  }

  select(item) {
    this.selected = item;
    if (!item) return;
    if (!this.lineOf.has(item.row)) {
      item.lane.opened = true;
      item.lane.process.closed = false;
      this.layOut();
    }
    const half = (this.to - this.from) / 2;
    if (item.end < this.from || item.start > this.to)
      this.show(item.start - half, item.start + half);
    const top = this.lineOf.get(item.row) * ROW_HEIGHT;
    this.scroll = clamp(
        this.scroll, top + 2 * ROW_HEIGHT + RULER_HEIGHT - this.height,
        top - ROW_HEIGHT);
  }

  selectBy(rows, places) {
    const shown = this.lines.map((line) => line.row).filter(Boolean);
    if (shown.length === 0) return;
    if (!this.selected) return this.select(nearestIn(shown[0], this.focus()));
    const own = this.selected.row;
    if (places !== 0)
      return this.select(
          own[clamp(own.indexOf(this.selected) + places, 0, own.length - 1)]);
    this.select(nearestIn(
        shown[clamp(shown.indexOf(own) + rows, 0, shown.length - 1)],
        this.focus()));
  }

  // Returns the matches in the order of time.
  search(text) {
    this.searching = text !== '';
    for (const name of this.names)
      name.matches = name.text.toLowerCase().includes(text.toLowerCase());
    if (!this.searching) return [];
    return this.processes.flatMap((process) => process.lanes)
        .flatMap((lane) => lane.rows)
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

  // One that is folded away stands in the line that holds it.
  yOf(item) {
    const holder = [item.row, item.lane, item.lane.process].find(
        (one) => this.lineOf.has(one));
    return RULER_HEIGHT + this.lineOf.get(holder) * ROW_HEIGHT - this.scroll;
  }

  lineAt(y) {
    return y < RULER_HEIGHT ?
        null :
        this.lines[Math.floor((y - RULER_HEIGHT + this.scroll) / ROW_HEIGHT)];
  }

  itemAt(x, y) {
    const line = this.lineAt(y);
    if (!line || !line.row || x < this.gutter) return null;
    const item = nearestIn(line.row, this.timeAt(x));
    return distanceTo(item, this.timeAt(x)) <=
            this.timeAt(x + 3) - this.timeAt(x) ?
        item :
        null;
  }
}
