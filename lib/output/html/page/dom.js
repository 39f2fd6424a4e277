// Makes elements. Strings always become text, and never markup.

function fill(element, attributes, children) {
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
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(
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

// `options` are the texts; `onChange` gets the place of the chosen one.
export function choice(label, options, onChange, chosen = 0) {
  const select = html(
      'select',
      {'aria-label': label, onchange: () => onChange(select.selectedIndex)},
      options.map((text) => html('option', {}, text)));
  select.selectedIndex = chosen;
  return html('label', {}, `${label} `, select);
}

export function meter(share) {
  return html(
      'div', {class: 'meter'},
      html('div', {style: {width: `${100 * Math.min(share, 1)}%`}}));
}

// Each entry has a label and a colour, and may be hatched.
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

export function asLines(lines) {
  return lines.filter(Boolean).map((line) => html('div', {}, line));
}

// `describe` gives the lines for a pointer's event, or nothing.
export function withTip(element, describe) {
  const tip = document.getElementById('tip');
  element.addEventListener(
      'pointerleave', () => tip.toggleAttribute('hidden', true));
  element.addEventListener('pointermove', (event) => {
    const lines = describe(event);
    tip.hidden = !lines;
    if (!lines) return;
    tip.replaceChildren(...asLines(lines));
    tip.style.left = '0';
    const below = event.clientY + 18 + tip.offsetHeight < innerHeight;
    tip.style.top = `${
        below ? event.clientY + 18 : event.clientY - 10 - tip.offsetHeight}px`;
    tip.style.left = `${
        Math.max(
            0,
            Math.min(
                event.clientX + 12, innerWidth - tip.offsetWidth - 20))}px`;
  });
  return element;
}

// Where in the element the pointer is, from 0 to 1.
export function placeIn(element, event) {
  const box = element.getBoundingClientRect();
  return {
    x: (event.clientX - box.left) / box.width,
    y: (event.clientY - box.top) / box.height
  };
}

export function onThemeChange(redraw) {
  matchMedia('(prefers-color-scheme: dark)').addEventListener('change', redraw);
}

export function themeValue(name) {
  return getComputedStyle(document.documentElement)
      .getPropertyValue(`--${name}`)
      .trim();
}

// A pale colour that a name keeps everywhere. It says nothing but "the same".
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
