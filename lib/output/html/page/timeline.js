// The timeline's controls, and what pointer and keys do to its view.
import {asLines, choice, html, legend, note, onThemeChange, section, themeValue, withTip} from './dom.js';
import {describeItem, linkedTo, unpackTimeline} from './timeline_model.js';
import {paintTimeline, ROW_HEIGHT, RULER_HEIGHT, TIMELINE_LEGEND} from './timeline_paint.js';
import {TimelineView} from './timeline_view.js';
import {asCount, asMoment, asTime, counted} from './units.js';

const DEPTHS = [1, 2, 4, 8, Infinity];
const MOST_TIMELINE_HEIGHT = 618;

function followPointer(canvas, view, update) {
  let drag = null;
  canvas.addEventListener('pointerdown', (event) => {
    drag = {x: event.clientX, y: event.clientY, moved: false};
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener('pointercancel', () => {
    drag = null;
  });
  canvas.addEventListener('pointerleave', () => update(() => {
                                            view.hovered = null;
                                          }));
  withTip(canvas, (event) => {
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
    if (line && line.lane && event.offsetX < view.gutter)
      return [line.lane.title];
    return item && describeItem(item, view.firstNs);
  });
  canvas.addEventListener(
      'pointerup',
      (event) => update(() => {
        const clicked = drag && !drag.moved;
        const line = view.lineAt(event.offsetY);
        drag = null;
        if (!clicked || !line) return;
        if (line.lane && event.offsetX >= view.gutter)
          return view.select(view.itemAt(event.offsetX, event.offsetY));
        if (line.lane)
          line.lane.opened = !line.lane.opened;
        else
          line.process.closed = !line.process.closed;
        view.layOut();
      }));
  canvas.addEventListener(
      'dblclick',
      () => update(() => view.hovered && view.zoomTo(view.hovered)));
  canvas.addEventListener('wheel', (event) => {
    const zooms = event.ctrlKey || event.metaKey;
    if (!zooms && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
    event.preventDefault();
    update(
        () => zooms ? view.zoom(
                          2 **
                              (Math.sign(event.deltaY) *
                               Math.min(Math.abs(event.deltaY) / 40, 0.6)),
                          view.timeAt(Math.max(event.offsetX, view.gutter))) :
                      view.pan(event.deltaX / view.width));
  }, {passive: false});
}

function followKeys(viewport, view, update) {
  const actions = [
    [['+', '=', 'w'], () => view.zoom(0.5)],
    [['-', 's'], () => view.zoom(2)],
    [['0'], () => view.show(0, view.span)],
    [['a'], () => view.pan(-0.2)],
    [['d'], () => view.pan(0.2)],
    [['arrowleft'], () => view.selectBy(0, -1)],
    [['arrowright'], () => view.selectBy(0, 1)],
    [['arrowup'], () => view.selectBy(-1, 0)],
    [['arrowdown'], () => view.selectBy(1, 0)],
    [['enter'], () => view.selected && view.zoomTo(view.selected)],
    [['escape'], () => view.select(null)],
  ];
  viewport.addEventListener('keydown', (event) => {
    const found =
        actions.find(([keys]) => keys.includes(event.key.toLowerCase()));
    if (!found || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    update(found[1]);
  });
}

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
          counted(matches.length, 'match', 'matches') +
              (merged ? ', some of them merged events' : '') +
              (matches.length > 0 ? '; Enter goes to the next' : '');
    }),
    onkeydown: (event) =>
        event.key === 'Enter' && matches.length > 0 && update(() => {
          const place = matches.indexOf(view.selected);
          const next = event.shiftKey ?
              Math.max(place, 0) + matches.length - 1 :
              place + 1;
          view.select(matches[next % matches.length]);
          view.zoomTo(view.selected);
        }),
  });
  return [input, found];
}

function detailsOf(view, update, viewport) {
  if (!view.selected)
    return [html(
        'span', {class: 'label', style: {fontWeight: 400}},
        'Click an event for its details.')];
  const [other] = linkedTo(view.selected);
  const follow = () => update(() => {
    view.select(other);
    view.zoomTo(other);
    viewport.focus({preventScroll: true});
  });
  const button = other ?
      [html(
          'button', {onclick: follow},
          other.lane.gpu ? 'Go to its work' : 'Go to its launch')] :
      [];
  return [...asLines(describeItem(view.selected, view.firstNs)), ...button];
}

function timelineNotes(timeline, axis) {
  const facts = [
    timeline.items < timeline.events ?
        `Reduced in detail: ${asCount(timeline.events)} events are drawn as ${
            asCount(timeline.items)}. Neighbours shorter ` +
            `than ${
                asTime(
                    timeline
                        .grain)} are merged, and paler where they are sparse; search and links see only the longest of ` +
            'each. A report with --from and --to has more detail.' :
        `All ${counted(timeline.events, 'event', 'events')}.`,
    axis.undrawn > 0 &&
        `These are of ${axis.processes - axis.undrawn} of the ${
            asCount(axis.processes)} processes; --rank chooses others.`,
    timeline.leftOut > 0 &&
        `A further ${
            asCount(timeline.leftOut)} are left out, for want of rows.`,
    axis.clock,
  ];
  return [
    html(
        'p', {class: 'note', id: 'level-of-detail'},
        facts.filter(Boolean).join(' ')),
    note(
        'Drag or A and D pan. Ctrl with the wheel, or W and S, zoom. Arrows select; Enter or a double click zooms to that. ' +
        'A click on a name folds or unfolds it.'),
  ];
}

export function timelineSection({timeline, axis}) {
  if (!timeline || timeline.events === 0) return null;
  unpackTimeline(timeline);
  const view = new TimelineView(timeline, axis);
  const depth = timeline.processes.length > 4 ? 1 :
      timeline.processes.length > 1           ? 2 :
                                                3;
  view.setDepth(DEPTHS[depth]);
  const canvas = html('canvas');
  const paper = html('div', {}, canvas);
  const viewport = html(
      'div', {
        class: 'viewport',
        tabindex: 0,
        role: 'application',
        'aria-label': 'Timeline'
      },
      paper);
  const details = html('div', {class: 'details', 'aria-live': 'polite'});
  const shown = html('span', {class: 'label', id: 'shown'});
  let described;
  let frame = 0;

  function paint() {
    frame = 0;
    const ratio = devicePixelRatio;
    Object.assign(
        canvas, {width: view.width * ratio, height: view.height * ratio});
    Object.assign(
        canvas.style, {width: `${view.width}px`, height: `${view.height}px`});
    const pen = canvas.getContext('2d');
    pen.scale(ratio, ratio);
    paintTimeline(pen, view);
  }

  function update(change = () => {}) {
    view.scroll = viewport.scrollTop;
    change();
    const whole = RULER_HEIGHT + view.lines.length * ROW_HEIGHT;
    paper.style.height = `${whole}px`;
    viewport.scrollTop = view.scroll;
    Object.assign(view, {
      scroll: viewport.scrollTop,
      width: viewport.clientWidth,
      height: Math.min(whole, MOST_TIMELINE_HEIGHT),
      gutter: parseInt(themeValue('gutter'), 10),
    });
    const length = view.to - view.from;
    shown.textContent = `${asTime(length)} from ${
        asMoment(
            view.firstNs + view.from, length / 100, view.firstNs + view.to)}`;
    if (described !== view.selected)
      details.replaceChildren(...detailsOf(view, update, viewport));
    described = view.selected;
    if (frame === 0) frame = requestAnimationFrame(paint);
  }

  followPointer(canvas, view, update);
  followKeys(viewport, view, update);
  viewport.addEventListener('scroll', () => update());
  new ResizeObserver(() => update()).observe(viewport);
  onThemeChange(() => update());
  const button = (label, change) =>
      html('button', {onclick: () => update(change)}, label);
  const made = section(
      'timeline', 'Timeline',
      html(
          'div', {class: 'controls'},
          html(
              'span', {}, button('Zoom in', () => view.zoom(0.5)), ' ',
              button('Zoom out', () => view.zoom(2)), ' ',
              button('Whole', () => view.show(0, view.span))),
          choice(
              'Depth', ['1', '2', '4', '8', 'all'],
              (place) => update(() => view.setDepth(DEPTHS[place])), depth),
          searchBox(view, update), html('span', {style: {flex: 1}}), shown),
      viewport, details, legend(TIMELINE_LEGEND),
      timelineNotes(timeline, axis));
  document.addEventListener('showtime', ({detail}) => {
    update(() => view.show(...detail));
    made.scrollIntoView();
  });
  return made;
}
