// The sections "Summary" (the headline, a breakdown of the time, and warnings)
// and "Advice" (the findings of the rules of `gpuprof advise`).
import {html, legend, meter, note, section, withTooltip} from './dom.js';
import {formatPercent, formatTime} from './units.js';

// Draws the parts, each {kind, label, ns}, as a stacked bar with a legend. The
// kind of a part names its colour in page.css, and a part of the same kind as
// the previous part is hatched. A part of the kind 'scope' is the time in one
// scope (a named, timed block of the program), and such parts get a colour
// each. The legend omits parts below 0.05%.
function drawBreakdown({parts, totalLabel}) {
  const sum = parts.reduce((ns, part) => ns + part.ns, 0);
  const scopeColors = ['compute', 'communication', 'copy', 'other', 'sky'];
  const entries = parts.map(
      (part, i) => ({
        ns: part.ns,
        color: `var(--${part.kind === 'scope' ? scopeColors[i] : part.kind})`,
        hatched:
            part.kind !== 'scope' && i > 0 && parts[i - 1].kind === part.kind,
        label: [
          `${part.label} `, html('strong', {}, formatPercent(part.ns / sum))
        ],
      }));
  const segments = entries.map(
      (part, i) => withTooltip(
          html('div', {
            class: part.hatched && 'hatched',
            style: {
              flex: `${1000 * part.ns / sum} 0 0`,
              backgroundColor: part.color
            }
          }),
          () => [parts[i].label, formatTime(part.ns)]));
  return [
    html('div', {class: 'stacked-bar'}, segments),
    legend(entries.filter((part) => part.ns >= sum / 2000)),
    note(`The total is ${totalLabel}.`)
  ];
}

// Returns a box that lists `lines`, or a falsy value if there are none.
// `kind` is a CSS class: 'failed' for a failure, or '' for warnings.
function alertBox(title, lines, kind = '') {
  return lines && lines.length > 0 &&
      html('div', {class: `alert ${kind}`}, html('strong', {}, title),
           html('ul', {}, lines.map((line) => html('li', {}, line))));
}

export function summarySection(data) {
  return html(
      'section', {id: 'summary', 'aria-label': 'Summary'},
      html('h1', {}, data.headline),
      data.breakdown && data.breakdown.parts.length > 0 &&
          drawBreakdown(data.breakdown),
      data.filter &&
          note(`This page covers only part of the trace: ${data.filter}.`),
      alertBox('The check failed', data.failures, 'failed'),
      alertBox('Too noisy to judge', data.tooNoisy, 'failed'),
      alertBox('Warnings', data.warnings));
}

// `finding` is a row of `gpuprof advise` (docs/advice.md). cost_ns is its
// potential saving, and `share` that saving's fraction of the job's time.
// `scope` is where in the program the problem occurs, and scope_share is the
// fraction of the saving that falls there.
function drawFinding(finding, index) {
  const line = (label, text) =>
      text && html('p', {}, html('span', {class: 'label'}, `${label}: `), text);
  const share =
      finding.share === null ? '' : ` (${formatPercent(finding.share)})`;
  const scopeShare = finding.scope_share === null ?
      '' :
      ` (${formatPercent(finding.scope_share)})`;
  return html(
      'li', {},
      html(
          'div', {}, html('h3', {}, `${index + 1}. ${finding.rule}`),
          meter(finding.share),
          note(`Saves up to ${formatTime(finding.cost_ns)}${share}`)),
      html(
          'div', {}, html('p', {}, finding.message),
          line('Kernel', finding.kernel),
          line('Where', finding.scope && finding.scope + scopeShare),
          line('Remedy', finding.remedy)));
}

export function adviceSection({advice}) {
  if (!advice) return null;
  // As in the terminal, a finding is major if its potential saving is at least
  // 1% of the job's time. A hang is always major.
  const isMajor =
      (finding) => ['hang', 'stuck-kernel'].includes(finding.rule) ||
      finding.share >= 0.01;
  const major = advice.filter(isMajor);
  const minor = advice.filter((finding) => !isMajor(finding));
  return section(
      'advice', 'Advice',
      major.length === 0 &&
          html('p', {}, 'No rule finds anything worth fixing.'),
      html('ol', {class: 'advice'}, major.map(drawFinding)),
      minor.length > 0 &&
          html(
              'details', {},
              html('summary', {}, `${minor.length} minor (under 1%)`),
              html(
                  'ol', {class: 'advice'},
                  minor.map(
                      (finding, i) =>
                          drawFinding(finding, major.length + i)))));
}
