// Fetches the events of the visible rows and time range from `gpuprof view`, in
// place of the merged items that the page began with.
//
// A source is one row as html/timeline.cc encodes it; see timeline_model.js.
import {replaceItems} from './timeline_model.js';

const DELAY_MS = 40;

export class DetailLoader {
  // update(change) calls `change` and repaints. showStatus(text) tells the user
  // about an error, or clears it.
  constructor(server, timeline, view, update, showStatus) {
    Object.assign(
        this, {server, timeline, view, update, showStatus, isLoading: false});
  }

  // Call this whenever the view has changed.
  schedule() {
    clearTimeout(this.timer);
    if (this.isLoading || this.staleSources().length === 0) return;
    this.timer = setTimeout(() => this.load(), DELAY_MS);
  }

  // Returns the length of a pixel in whole nanoseconds.
  pixelNs() {
    const {from, to, width, gutter} = this.view;
    return Math.floor((to - from) / Math.max(width - gutter, 1));
  }

  // Returns the visible sources whose items are too coarse for the view.
  staleSources() {
    const {from, to} = this.view;
    const pixel = this.pixelNs();
    const isFresh = ({loaded}) => loaded && loaded.from <= from &&
        to <= loaded.to && loaded.bucket <= 1.5 * pixel;
    const sources = this.view.visibleLines().map((line) => line.row?.source);
    return [...new Set(sources)].filter(
        (source) => source?.isMerged && !isFresh(source));
  }

  async load() {
    const {from, to} = this.view;
    // The margin lets the user pan a little without another request.
    const margin = (to - from) / 4;
    const range = {
      from: Math.floor(from - margin),
      to: Math.ceil(to + margin),
      bucket: this.pixelNs()
    };
    const sources = this.staleSources();
    if (sources.length === 0) return;
    this.isLoading = true;
    try {
      const detail = await this.server.get(
          'rows', {...range, rows: sources.map(({id}) => id)});
      this.showStatus('');
      this.isLoading = false;
      this.update(() => {
        replaceItems(this.timeline, sources, detail, range);
        this.view.refresh();
      });
    } catch (error) {
      this.isLoading = false;
      this.showStatus(`No more detail is available. ${error.message}`);
    }
  }
}
