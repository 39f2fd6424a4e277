// Helpers that create DOM elements. Strings are always inserted as text and
// never parsed as markup, so names from a trace cannot inject HTML.

// An attribute "onNAME" becomes an event listener, "style" takes an object, and
// an attribute whose value is false is omitted. Children may be nested arrays.
// Falsy children other than 0 are skipped, so `condition && element` works.
function populate(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith('on'))
      element.addEventListener(name.slice(2), value);
    else if (name === 'style')
      Object.assign(element.style, value);
    else if (value !== false)
      element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) element.append(child);
  }
  return element;
}

export function html(tag, attributes = {}, ...children) {
  return populate(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return populate(
      document.createElementNS('http://www.w3.org/2000/svg', tag), attributes,
      children);
}

export function note(...text) {
  return html('p', {class: 'note'}, text);
}

export function section(id, title, ...children) {
  return html(
      'section', {id, 'aria-label': title}, html('h2', {}, title), children);
}

// Returns a labelled <select>. `options` are its texts, and `onChange` is
// called with the index of the selected option.
export function dropdown(label, options, onChange, selected = 0) {
  const select = html(
      'select',
      {'aria-label': label, onchange: () => onChange(select.selectedIndex)},
      options.map((text) => html('option', {}, text)));
  select.selectedIndex = selected;
  return html('label', {}, `${label} `, select);
}

// Returns a horizontal bar that is filled to `share`, from 0 to 1.
export function meter(share) {
  return html(
      'div', {class: 'meter'},
      html('div', {style: {width: `${100 * Math.min(share, 1)}%`}}));
}

// Each entry is {label, color, hatched}; `hatched` is optional.
export function legend(entries) {
  return html(
      'ul', {class: 'legend'},
      entries.map(
          ({label, color, hatched}) => html(
              'li', {}, html('span', {
                class: `swatch ${hatched ? 'hatched' : ''}`,
                style: {backgroundColor: color}
              }),
              label)));
}

// Returns a <div> for each line that is not falsy.
export function lineElements(lines) {
  return lines.filter(Boolean).map((line) => html('div', {}, line));
}

// Shows a tooltip while the pointer is over `element`, and returns `element`.
// describe(event) returns the lines of the tooltip, or a falsy value for none.
export function withTooltip(element, describe) {
  const tip = document.getElementById('tip');
  element.addEventListener(
      'pointerleave', () => tip.toggleAttribute('hidden', true));
  element.addEventListener('pointermove', (event) => {
    const lines = describe(event);
    tip.hidden = !lines;
    if (!lines) return;
    tip.replaceChildren(...lineElements(lines));
    // At the left edge, the tooltip takes its full width and can be measured.
    tip.style.left = '0';
    const {clientX: x, clientY: y} = event;
    const fitsBelow = y + 18 + tip.offsetHeight < innerHeight;
    const left = Math.min(x + 12, innerWidth - tip.offsetWidth - 20);
    tip.style.top = `${fitsBelow ? y + 18 : y - 10 - tip.offsetHeight}px`;
    tip.style.left = `${Math.max(0, left)}px`;
  });
  return element;
}

// Returns the position of the pointer within `element`, as x and y from 0 to 1.
export function pointerPosition(element, event) {
  const box = element.getBoundingClientRect();
  return {
    x: (event.clientX - box.left) / box.width,
    y: (event.clientY - box.top) / box.height
  };
}

export function onThemeChange(redraw) {
  matchMedia('(prefers-color-scheme: dark)').addEventListener('change', redraw);
}

// Returns the value of a variable of page.css in the current theme.
export function cssVariable(name) {
  return getComputedStyle(document.documentElement)
      .getPropertyValue(`--${name}`)
      .trim();
}

// Returns a pale colour from a hash of `name`, so that a name has the same
// colour in every chart. The colour has no other meaning.
export function colorOfName(name) {
  const colors = [
    '#b9d3ee', '#c9c2ea', '#a9dbe0', '#e3c4dc', '#cfd9c0', '#d9d0c3', '#b4c2e6',
    '#c3e0d5'
  ];
  let hash = 7;
  for (let i = 0; i < name.length; i++)
    hash = (hash * 31 + name.charCodeAt(i)) % 1000003;
  return colors[hash % colors.length];
}
