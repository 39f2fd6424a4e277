// The sections "Flame graph" (scopes, the named and timed blocks of a program)
// and "CPU samples" (sampled call stacks). Both are flame graphs with callers
// on top. EncodeFlameGraph (html/job_page.cc) encodes the data.
import {colorOfName, dropdown, html, note, section, withTooltip} from './dom.js';
import {clamp, formatCount, formatPercent, formatTime, pluralize} from './units.js';

const ROW_HEIGHT = 22;

// Builds a tree from rows of [depth, name, ...cells] in depth-first order.
// fieldsOf(cells) returns a node's other fields. `measures` names the fields
// that can determine the width. A node's measure is raised to at least the sum
// over its children, so that they fit below it. The recorded value can be less
// than that sum, because no time is counted for a scope that never ended, or
// that began before the time selected with --from.
function buildTree(title, rows, measures, fieldsOf) {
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

// This and describeFunction return the tooltip lines of a node. Self time, or
// self samples, exclude the children.
function describeScope(node, measure) {
  if (!node.parent) return [formatTime(node[measure])];
  const instances = pluralize(node.count, 'instance', 'instances');
  return [
    `${instances}: ${formatTime(node.total)} (self ${formatTime(node.self)})`,
    node.launched !== null &&
        `GPU work launched inside: ${formatTime(node.launched)}`,
  ];
}

function describeFunction(node) {
  const selfText = node.parent ? ` (self ${formatCount(node.self)})` : '';
  return [pluralize(node.samples, 'sample', 'samples') + selfText];
}

// Lays out the graph zoomed to the node `focus`. Returns boxes {node, left,
// width, depth}, with left and width from 0 to 1. `focus` and its ancestors
// take the full width. Nodes narrower than 0.1% are omitted.
function layOutBoxes(focus, measure) {
  const boxes = [];
  for (let node = focus.parent; node; node = node.parent)
    boxes.push({node, left: 0, width: 1});
  boxes.reverse().forEach((box, depth) => Object.assign(box, {depth}));
  const pending = [{node: focus, left: 0, width: 1, depth: boxes.length}];
  while (pending.length > 0) {
    const box = pending.pop();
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
    pending.push(...children.filter((child) => child.width >= 0.001).reverse());
  }
  return boxes;
}

// Returns the elements of an interactive flame graph. `flame` is the encoded
// data, and `root` the tree built from it. `measureLabels` maps each measure (a
// field that can set the widths) to its label. describe(node, measure) returns
// tooltip lines.
function flameGraph(flame, root, measureLabels, describe) {
  const measures = Object.keys(measureLabels).filter((key) => root[key] > 0);
  let measure = measures[0];
  const describeNode = (node) =>
      [node.name,
       node !== root &&
           `${formatPercent(node[measure] / root[measure])} of total`,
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

  function drawBox({node, left, width, depth}, isFocus) {
    const attributes = {
      class: 'ellipsis',
      tabindex: isFocus ? 0 : -1,
      style: {
        left: `${100 * left}%`,
        width: `${100 * width}%`,
        top: `${ROW_HEIGHT * depth}px`,
        background: colorOfName(node.name)
      },
      'aria-label': node.name,
      onfocus: () => readout.replaceChildren(
          describeNode(node).filter(Boolean).join('; ')),
      onclick: () => {
        draw(node);
        graph.querySelector('[tabindex="0"]').focus();
      },
    };
    const button = html('button', attributes, width > 0.015 && node.name);
    return withTooltip(button, () => describeNode(node));
  }

  function draw(focus) {
    const boxes = layOutBoxes(focus, measure);
    graph.style.height =
        `${ROW_HEIGHT * (1 + Math.max(...boxes.map((box) => box.depth)))}px`;
    graph.replaceChildren(
        ...boxes.map((box) => drawBox(box, box.node === focus)));
  }
  draw(root);
  const chooseMeasure = (index) => {
    measure = measures[index];
    readout.replaceChildren();
    draw(root);
  };
  return [
    measures.length > 1 &&
        html(
            'div', {class: 'controls'},
            dropdown('Width', Object.values(measureLabels), chooseMeasure)),
    graph, readout,
    note(
        'Summed over all threads and ranks. ',
        'Click or press Enter to zoom; use the arrow keys to move.',
        flame.nodes.length < flame.totalNodes &&
            ` Showing the largest ${formatCount(flame.nodes.length)} of ${
                formatCount(flame.totalNodes)} paths.`)
  ];
}

export function flameSection({flame}) {
  if (!flame) return null;
  // buildTree may raise `cpu` and `gpu`, which set the widths. `total` and
  // `launched` keep the measured values for the tooltip.
  const measureLabels = {cpu: 'CPU time', gpu: 'GPU time launched inside'};
  const root = buildTree(
      'All scopes', flame.nodes, Object.keys(measureLabels),
      ([count, cpu, self, gpu]) =>
          ({count, total: cpu, self, launched: gpu, cpu, gpu}));
  return root.cpu > 0 &&
      section(
             'flame', 'Flame graph',
             flameGraph(flame, root, measureLabels, describeScope));
}

export function sampleFlameSection({sampleFlame}) {
  if (!sampleFlame) return null;
  const root = buildTree(
      'All samples', sampleFlame.nodes, ['samples'],
      ([samples, self]) => ({samples, self}));
  return root.samples > 0 &&
      section(
             'cpu-samples', 'CPU samples',
             flameGraph(
                 sampleFlame, root, {samples: 'Samples'}, describeFunction));
}
