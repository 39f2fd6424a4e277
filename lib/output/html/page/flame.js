// The scopes as a flame graph, callers on top.
import {choice, colorOfName, html, note, section, withTip} from './dom.js';
import {asCount, asPercent, asTime, clamp, counted} from './units.js';

const FLAME_ROW = 22;

// A scope that has not ended, or began too early, is as wide as its children.
function flameTree(rows) {
  const root = {name: 'All scopes', children: [], cpu: 0, gpu: 0};
  const path = [root];
  const nodes = rows.map(([depth, name, count, cpu, self, gpu]) => {
    const node = {
      name,
      count,
      total: cpu,
      self,
      launched: gpu,
      cpu,
      gpu: gpu || 0,
      parent: path[depth],
      children: []
    };
    node.parent.children.push(node);
    path[depth + 1] = node;
    return node;
  });
  for (const node of [...nodes.reverse(), root]) {
    for (const measure of ['cpu', 'gpu']) {
      node[measure] = Math.max(
          node[measure],
          node.children.reduce((sum, child) => sum + child[measure], 0));
    }
  }
  return root;
}

function describeNode(node, root, measure) {
  if (node === root) return [node.name, asTime(node[measure])];
  return [
    node.name,
    `${asPercent(node[measure] / root[measure])} of all`,
    `${counted(node.count, 'instance', 'instances')}: ${
        asTime(node.total)}, of which ${asTime(node.self)} its own`,
    node.launched !== null &&
        `GPU work launched inside: ${asTime(node.launched)}`,
  ];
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

export function flameSection({flame}) {
  if (!flame) return null;
  const root = flameTree(flame.nodes);
  if (root.cpu === 0) return null;
  let measure = 'cpu';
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
      onfocus: () => readout.replaceChildren(describeNode(node, root, measure).filter(Boolean).join('; ')),
      onclick: () => {
        draw(node);
        graph.querySelector('[tabindex="0"]').focus();
      },
    }, width > 0.015 && node.name), () => describeNode(node, root, measure))));
  }
  draw(root);
  const chooseMeasure = (place) => {
    measure = ['cpu', 'gpu'][place];
    readout.replaceChildren();
    draw(root);
  };
  return section(
      'flame', 'Flame graph',
      root.gpu > 0 &&
          html(
              'div', {class: 'controls'},
              choice(
                  'Width', ['CPU time', 'GPU time launched inside'],
                  chooseMeasure)),
      graph, readout,
      note(
          'Summed over all threads and ranks. A click or Enter zooms; arrows move.',
          flame.nodes.length < flame.allNodes &&
              ` These are the largest ${asCount(flame.nodes.length)} of ${
                  asCount(flame.allNodes)} paths.`));
}
