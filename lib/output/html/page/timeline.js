// The section "Timeline": creates the canvas and its controls, and handles
// pointer and keyboard input. timeline_model.js decodes the events,
// timeline_view.js has the state of the view, and timeline_paint.js draws it.
//
// Every change to the view goes through update(change), which calls `change`
// and then schedules a repaint.
//
// A track is a thread or GPU stream of a process, and has one or more rows. An
// item is one event in a row, or several merged events. The gutter is the
// column of track titles on the left.
import {cssVariable, dropdown, html, legend, lineElements, note, onThemeChange, section, withTooltip} from './dom.js';
import {Server} from './server.js';
import {drawSpanTables} from './span_tables.js';
import {DetailLoader} from './timeline_detail.js';
import {decodeTimeline, describeItem, linkedItems, requestFlows} from './timeline_model.js';
import {paintTimeline, ROW_HEIGHT, RULER_HEIGHT, TIMELINE_LEGEND} from './timeline_paint.js';
import {TimelineView} from './timeline_view.js';
import {clamp, formatCount, formatTime, formatTimestamp, pluralize} from './units.js';

// The choices for how many levels of nested scopes are shown.
const DEPTHS = [1, 2, 4, 8, Infinity];
const MAX_HEIGHT = 618;

// A drag pans and scrolls, or with Shift selects a span, which is then passed
// to onSpan(). A click selects an event, or expands or collapses a track or
// process. The wheel zooms with Ctrl or Cmd, and pans if it is horizontal.
function handlePointer(canvas, view, update, onSpan) {
  let drag = null;
  let spanStart = null;
  const timeOf = (event) =>
      Math.round(clamp(view.timeAt(event.offsetX), view.from, view.to));
  canvas.addEventListener('pointerdown', (event) => {
    drag = {x: event.clientX, y: event.clientY, moved: false};
    spanStart = event.shiftKey ? timeOf(event) : null;
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener('pointercancel', () => {
    drag = null;
  });
  canvas.addEventListener('pointerleave', () => update(() => {
                                            view.hovered = null;
                                          }));
  withTooltip(canvas, (event) => {
    if (drag && spanStart !== null) {
      const [from, to] = [spanStart, timeOf(event)].sort((a, b) => a - b);
      drag.moved = true;
      update(() => Object.assign(view, {selectedSpan: {from, to}}));
      return null;
    }
    if (drag &&
        (drag.moved ||
         Math.hypot(event.clientX - drag.x, event.clientY - drag.y) > 3)) {
      update(() => {
        view.pan((drag.x - event.clientX) / (view.width - view.gutter));
        view.scroll += drag.y - event.clientY;
      });
      drag = {x: event.clientX, y: event.clientY, moved: true};
      return null;
    }
    const item = view.itemAt(event.offsetX, event.offsetY);
    if (item !== view.hovered)
      update(() => Object.assign(view, {hovered: item}));
    const line = view.lineAt(event.offsetY);
    if (line && line.track && event.offsetX < view.gutter)
      return [line.track.title];
    return item && describeItem(item, view.firstNs);
  });
  canvas.addEventListener(
      'pointerup',
      (event) => update(() => {
        const clicked = drag && !drag.moved;
        const line = view.lineAt(event.offsetY);
        if (drag?.moved && spanStart !== null) onSpan(view.selectedSpan);
        drag = null;
        if (!clicked || !line) return;
        if (line.track && event.offsetX >= view.gutter)
          return view.select(view.itemAt(event.offsetX, event.offsetY));
        if (line.track)
          line.track.expanded = !line.track.expanded;
        else
          line.process.collapsed = !line.process.collapsed;
        view.layOut();
      }));
  canvas.addEventListener(
      'dblclick',
      () => update(() => view.hovered && view.zoomTo(view.hovered)));
  canvas.addEventListener('wheel', (event) => {
    const isZoom = event.ctrlKey || event.metaKey;
    if (!isZoom && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
    event.preventDefault();
    if (!isZoom) return update(() => view.pan(event.deltaX / view.width));
    const time = view.timeAt(Math.max(event.offsetX, view.gutter));
    update(() => view.zoom(2 ** clamp(event.deltaY / 40, -0.6, 0.6), time));
  }, {passive: false});
}

function handleKeys(viewport, view, update, onSpan) {
  const actions = [
    [['+', '=', 'w'], () => view.zoom(0.5)],
    [['-', 's'], () => view.zoom(2)],
    [['0'], () => view.show(0, view.span)],
    [['a'], () => view.pan(-0.2)],
    [['d'], () => view.pan(0.2)],
    [['arrowleft'], () => view.moveSelection(0, -1)],
    [['arrowright'], () => view.moveSelection(0, 1)],
    [['arrowup'], () => view.moveSelection(-1, 0)],
    [['arrowdown'], () => view.moveSelection(1, 0)],
    [['enter'], () => view.selected && view.zoomTo(view.selected)],
    [['t'], () => onSpan(view.visibleSpan())],
    [
      ['escape'],
      () => {
        view.select(null);
        onSpan(null);
      }
    ],
  ];
  viewport.addEventListener('keydown', (event) => {
    const found =
        actions.find(([keys]) => keys.includes(event.key.toLowerCase()));
    if (!found || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    update(found[1]);
  });
}

// Returns the search field and the label with its number of matches. Enter
// selects the next match, and Shift+Enter the previous one.
function searchBox(view, update) {
  const found =
      html('span', {class: 'label', id: 'found', 'aria-live': 'polite'});
  let matches = [];
  const input = html('input', {
    type: 'search',
    placeholder: 'Search names',
    'aria-label': 'Search the timeline',
    oninput: () => update(() => {
      matches = view.search(input.value);
      const merged = matches.some((item) => item.count > 1);
      found.textContent = input.value &&
          pluralize(matches.length, 'match', 'matches') +
              (merged ? ', some of them merged events' : '') +
              (matches.length > 0 ? '; Enter goes to the next' : '');
    }),
    onkeydown: (event) => event.key === 'Enter' && update(() => {
                            // Zooming may have loaded other items since the
                            // text was typed.
                            matches = view.search(input.value);
                            if (matches.length === 0) return;
                            const index = matches.indexOf(view.selected);
                            const next = event.shiftKey ?
                                Math.max(index, 0) + matches.length - 1 :
                                index + 1;
                            view.select(matches[next % matches.length]);
                            view.zoomTo(view.selected);
                          }),
  });
  return [input, found];
}

// Returns the contents of the panel that describes the selected event.
function drawDetails(view, update, viewport) {
  if (!view.selected)
    return [html(
        'span', {class: 'label', style: {fontWeight: 400}},
        'Click an event for its details.')];
  const [flow = []] = requestFlows(view.selected);
  const next = flow[flow.indexOf(view.selected) + 1];
  const [other = next] = linkedItems(view.selected);
  const goToLinked = () => update(() => {
    view.select(other);
    view.zoomTo(other);
    viewport.focus({preventScroll: true});
  });
  const lines = lineElements(describeItem(view.selected, view.firstNs));
  if (!other) return lines;
  const label = other === next ? `Follow request ${view.selected.requests[0]}` :
      other.track.isGpu ? 'Go to its GPU work' :
                          'Go to its launch';
  return [...lines, html('button', {onclick: goToLinked}, label)];
}

// Returns the notes on what the timeline omits, and on how to use it.
function timelineNotes({items, events, bucketNs, omittedEvents}, axis, server) {
  const drawn = axis.processes - axis.omittedProcesses;
  const sentences = [
    items < events && server ?
        `${
            formatCount(
                events)} events. Those shorter than a pixel are merged; zoom in ` +
            'for each one. Search sees the events that have been loaded.' :
        items < events ?
        `Reduced in detail: ${formatCount(events)} events are drawn as ` +
            `${formatCount(items)}. Adjacent events shorter than ` +
            `${formatTime(bucketNs)} are merged, and are paler where they ` +
            'are sparse. Search and links see only the longest event of each ' +
            'merged group. Use --from and --to, or gpuprof view, for more detail.' :
        `All ${pluralize(events, 'event', 'events')}.`,
    axis.omittedProcesses > 0 &&
        `Showing ${drawn} of the ${formatCount(axis.processes)} processes; ` +
            'use --rank to select others.',
    omittedEvents > 0 &&
        `Another ${formatCount(omittedEvents)} events are omitted, because ` +
            'the timeline has reached its maximum number of rows.',
    axis.clockNote,
  ];
  return [
    html(
        'p', {class: 'note', id: 'level-of-detail'},
        sentences.filter(Boolean).join(' ')),
    note(
        'To pan, drag or press A and D. To zoom, use Ctrl+wheel or W and S. ' +
        'The arrow keys select an event; Enter or a double click zooms to it. ' +
        'Click a track or process name to expand or collapse it. ' +
        'Drag with Shift for the tables of a span.'),
  ];
}

// `timeline` comes from html/timeline.cc. `axis`, from html/job_page.cc, has
// the time span of the job and its number of processes.
export function timelineSection(data) {
  const {timeline, axis, servedVersion} = data;
  if (!timeline || timeline.events === 0) return null;
  decodeTimeline(timeline);
  const view = new TimelineView(timeline, axis);
  const server = servedVersion ? new Server(servedVersion) : null;
  // An index into DEPTHS. The more processes there are, the fewer levels are
  // shown.
  const depth = timeline.processes.length > 4 ? 1 :
      timeline.processes.length > 1           ? 2 :
                                                3;
  view.setDepth(DEPTHS[depth]);
  const canvas = html('canvas');
  // The canvas covers only the visible part. The spacer has the height of all
  // rows, which gives the viewport its scroll bar.
  const spacer = html('div', {}, canvas);
  const viewport = html(
      'div', {
        class: 'viewport',
        tabindex: 0,
        role: 'application',
        'aria-label': 'Timeline'
      },
      spacer);
  const details = html('div', {class: 'details', 'aria-live': 'polite'});
  const rangeLabel = html('span', {class: 'label', id: 'shown'});
  const status = html('p', {class: 'note', role: 'status'});
  const loader =
      server && new DetailLoader(server, timeline, view, update, (text) => {
        status.textContent = text;
      });
  const spanTables = html('div', {id: 'span-tables'});
  let describedItem;  // The item that `details` shows.
  let frame = 0;      // The id of the pending repaint, or 0.

  function paint() {
    frame = 0;
    const ratio = devicePixelRatio;
    Object.assign(
        canvas, {width: view.width * ratio, height: view.height * ratio});
    Object.assign(
        canvas.style, {width: `${view.width}px`, height: `${view.height}px`});
    const ctx = canvas.getContext('2d');
    ctx.scale(ratio, ratio);
    paintTimeline(ctx, view);
  }

  function update(change = () => {}) {
    view.scroll = viewport.scrollTop;
    change();
    const fullHeight = RULER_HEIGHT + view.lines.length * ROW_HEIGHT;
    spacer.style.height = `${fullHeight}px`;
    viewport.scrollTop = view.scroll;
    Object.assign(view, {
      scroll: viewport.scrollTop,
      width: viewport.clientWidth,
      height: Math.min(fullHeight, MAX_HEIGHT),
      gutter: parseInt(cssVariable('gutter'), 10),
    });
    const length = view.to - view.from;
    rangeLabel.textContent = `${formatTime(length)} from ${
        formatTimestamp(
            view.firstNs + view.from, length / 100, view.firstNs + view.to)}`;
    if (describedItem !== view.selected)
      details.replaceChildren(...drawDetails(view, update, viewport));
    describedItem = view.selected;
    if (frame === 0) frame = requestAnimationFrame(paint);
    loader?.schedule();
  }

  // `span` is null to clear the selection.
  async function selectSpan(span) {
    view.selectedSpan = span;
    spanTables.replaceChildren(span ? note('Reading the span...') : '');
    if (!span) return;
    const elements = await drawSpanTables(data, server, span);
    if (view.selectedSpan === span) spanTables.replaceChildren(...elements);
  }

  handlePointer(canvas, view, update, selectSpan);
  handleKeys(viewport, view, update, selectSpan);
  viewport.addEventListener('scroll', () => update());
  new ResizeObserver(() => update()).observe(viewport);
  onThemeChange(() => update());
  const button = (label, change) =>
      html('button', {onclick: () => update(change)}, label);
  const element = section(
      'timeline', 'Timeline',
      html(
          'div', {class: 'controls'},
          html(
              'span', {}, button('Zoom in', () => view.zoom(0.5)), ' ',
              button('Zoom out', () => view.zoom(2)), ' ',
              button('Reset zoom', () => view.show(0, view.span))),
          dropdown(
              'Depth', ['1', '2', '4', '8', 'all'],
              (index) => update(() => view.setDepth(DEPTHS[index])), depth),
          button('Tables of this range', () => selectSpan(view.visibleSpan())),
          html(
              'label', {}, html('input', {
                type: 'checkbox',
                id: 'arrows',
                checked: '',
                onchange: ({target}) => update(
                    () => Object.assign(view, {showsArrows: target.checked}))
              }),
              ' Arrows'),
          server?.followControl(() => view.isUndisturbed()),
          searchBox(view, update), html('span', {style: {flex: 1}}),
          rangeLabel),
      viewport, status, details, legend(TIMELINE_LEGEND),
      timelineNotes(timeline, axis, server), spanTables);
  // time_series.js sends this event, with a time range [from, to] as its
  // detail.
  document.addEventListener('showtime', ({detail}) => {
    update(() => view.show(...detail));
    element.scrollIntoView();
  });
  return element;
}
