// The scopes and the sampled stacks as flame graphs, callers on top.
import {choice, colorOfName, html, note, section, withTip} from './dom.js';
import {asCount, asPercent, asTime, clamp, counted} from './units.js';

const FLAME_ROW = 22;

// `fieldsOf` makes a node's own fields of the rest of its row. A scope that has
// not ended, or began too early, is as wide as its children.
function flameTree(title, rows, measures, fieldsOf) {
  const root = {name: title, children: []};
  const path = [root];
  const nodes = rows.map(([depth, name, ...rest]) => {
    const node = {name, ...fieldsOf(rest), parent: path[depth], children: []};
    node.parent.children.push(node);
    path[depth + 1] = node;
    return node;
  });
  for (const node of [...nodes.reverse(), root]) {
    for (const measure of measures) {
      node[measure] = Math.max(
          node[measure] || 0,
          node.children.reduce((sum, child) => sum + child[measure], 0));
    }
  }
  return root;
}

function describeScope(node, measure) {
  if (!node.parent) return [asTime(node[measure])];
  return [
    `${counted(node.count, 'instance', 'instances')}: ${
        asTime(node.total)}, of which ${asTime(node.self)} its own`,
    node.launched !== null &&
        `GPU work launched inside: ${asTime(node.launched)}`,
  ];
}

function describeFunction(node) {
  const own = node.parent ? `, of which ${asCount(node.self)} its own` : '';
  return [counted(node.samples, 'sample', 'samples') + own];
}

// Those above `focus` take the whole width, as it does.
function flameBoxes(focus, measure) {
  const boxes = [];
  for (let node = focus.parent; node; node = node.parent)
    boxes.push({node, left: 0, width: 1});
  boxes.reverse().forEach((box, depth) => Object.assign(box, {depth}));
  const toPlace = [{node: focus, left: 0, width: 1, depth: boxes.length}];
  while (toPlace.length > 0) {
    const box = toPlace.pop();
    boxes.push(box);
    let left = box.left;
    const children =
        [...box.node.children]
            .sort((a, b) => b[measure] - a[measure])
            .map((node) => {
              const width = node[measure] / focus[measure];
              left += width;
              return {node, left: left - width, width, depth: box.depth + 1};
            });
    toPlace.push(...children.filter((child) => child.width >= 0.001).reverse());
  }
  return boxes;
}

// `widths` maps each measure to its label.
function flameGraph(flame, root, widths, describe) {
  const measures = Object.keys(widths).filter((one) => root[one] > 0);
  let measure = measures[0];
  const describeNode = (node) =>
      [node.name,
       node !== root && `${asPercent(node[measure] / root[measure])} of all`,
       ...describe(node, measure),
  ];
  const graph = html('div', {
    class: 'flame',
    onkeydown: (event) => {
      const step =
          {ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1}[event.key];
      if (!step) return;
      event.preventDefault();
      const buttons = [...graph.children];
      buttons[clamp(
                  buttons.indexOf(event.target) + step, 0, buttons.length - 1)]
          .focus();
    }
  });
  const readout = html('p', {class: 'note'});

  function draw(focus) {
    const boxes = flameBoxes(focus, measure);
    graph.style.height =
        `${FLAME_ROW * (1 + Math.max(...boxes.map((box) => box.depth)))}px`;
    graph.replaceChildren(...boxes.map(({node, left, width, depth}) => withTip(html('button', {
      class: 'clip', tabindex: node === focus ? 0 : -1,
      style: {left: `${100 * left}%`, width: `${100 * width}%`, top: `${FLAME_ROW * depth}px`, background: colorOfName(node.name)},
      'aria-label': node.name,
      onfocus: () => readout.replaceChildren(describeNode(node).filter(Boolean).join('; ')),
      onclick: () => {
        draw(node);
        graph.querySelector('[tabindex="0"]').focus();
      },
    }, width > 0.015 && node.name), () => describeNode(node))));
  }
  draw(root);
  const chooseMeasure = (place) => {
    measure = measures[place];
    readout.replaceChildren();
    draw(root);
  };
  return [
    measures.length > 1 &&
        html(
            'div', {class: 'controls'},
            choice('Width', Object.values(widths), chooseMeasure)),
    graph, readout,
    note(
        'Summed over all threads and ranks. A click or Enter zooms; arrows move.',
        flame.nodes.length < flame.allNodes &&
            ` These are the largest ${asCount(flame.nodes.length)} of ${
                asCount(flame.allNodes)} paths.`)
  ];
}

export function flameSection({flame}) {
  if (!flame) return null;
  const widths = {cpu: 'CPU time', gpu: 'GPU time launched inside'};
  const root = flameTree(
      'All scopes', flame.nodes, Object.keys(widths),
      ([count, cpu, self, gpu]) =>
          ({count, total: cpu, self, launched: gpu, cpu, gpu}));
  return root.cpu > 0 &&
      section(
             'flame', 'Flame graph',
             flameGraph(flame, root, widths, describeScope));
}

export function sampleFlameSection({sampleFlame}) {
  if (!sampleFlame) return null;
  const root = flameTree(
      'All samples', sampleFlame.nodes, ['samples'],
      ([samples, self]) => ({samples, self}));
  return root.samples > 0 &&
      section(
             'sampled', 'CPU samples',
             flameGraph(
                 sampleFlame, root, {samples: 'Samples'}, describeFunction));
}
