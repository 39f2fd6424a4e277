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

// Returns {ns, share, text}, the time that fixing a finding would save. This is
// an estimate of the run's wall-clock time saved if the finding has
// `saving_ns`, and otherwise an upper bound on the time saved, summed over the
// GPUs or ranks. `ns` is null for a failure, such as a hang or a crash.
function savingOf(finding) {
  const isWallClock = 'saving_ns' in finding;
  const ns = isWallClock ? finding.saving_ns : finding.cost_ns;
  const share = isWallClock ? finding.saving_share : finding.share;
  const percent = share === null ?
      '' :
      ` (${formatPercent(share)}${isWallClock ? ' of the run' : ''})`;
  const text = ns !== null &&
      `Saves ${isWallClock ? 'about' : 'up to'} ${formatTime(ns)}${percent}`;
  return {ns, share, text};
}

// Splits the findings into {major, minor}. As in the terminal, a finding is
// major if its fix would save at least 1% of the time. Failures, such as a
// hang, are major too. They are recognized by having no share of time saved,
// and by preceding all findings that have a share.
function splitFindings(advice) {
  const shares = advice.map((finding) => savingOf(finding).share);
  const isMajor = (finding, i) =>
      shares.slice(0, i + 1).every((share) => share === null) ||
      (shares[i] ?? finding.share) >= 0.01;
  return {
    major: advice.filter(isMajor),
    minor: advice.filter((finding, i) => !isMajor(finding, i))
  };
}

// Returns the first sentence of a finding's message. A full stop in the name of
// its scope or kernel does not end the sentence.
function verdictOf({message, scope, kernel}) {
  const names = [kernel, scope, ...(scope || '').split(' > ')].filter(Boolean);
  const masked = names.reduce(
      (text, name) => text.replaceAll(name, 'X'.repeat(name.length)), message);
  const end = masked.search(/\. (?![a-z])/);
  return end < 0 ? message : message.slice(0, end + 1);
}

// Removes the label from a sentence such as "Compute-bound: the ranks...". This
// is for a job that failed, whose breakdown of time is still true but does not
// explain the failure.
function withoutLabel(sentence) {
  return sentence.replace(/^(\w+-bound|Imbalanced): the/, 'The');
}

// The page's heading is the first sentence of the top finding. `data.headline`,
// which for a job describes its bottleneck, goes below the heading, or becomes
// the heading if there is no major finding.
export function summarySection(data) {
  const [top] = splitFindings(data.advice || []).major;
  return html(
      'section', {id: 'summary', 'aria-label': 'Summary'},
      html('h1', {}, top ? verdictOf(top) : data.headline),
      top &&
          html(
              'p', {id: 'bottleneck'},
              savingOf(top).share === null ? withoutLabel(data.headline) :
                                             data.headline),
      data.breakdown && data.breakdown.parts.length > 0 &&
          drawBreakdown(data.breakdown),
      data.breakdown && data.breakdown.classes.length > 0 && drawBreakdown({
        parts: data.breakdown.classes,
        totalLabel: 'the summed time of all kernels'
      }),
      data.filter &&
          note(`This page covers only part of the trace: ${data.filter}.`),
      alertBox('The check failed', data.failures, 'failed'),
      alertBox('Too noisy to judge', data.tooNoisy, 'failed'),
      alertBox('Warnings', data.warnings));
}

// `finding` is a row of `gpuprof advise` (docs/advice.md). `scope` is where in
// the program the problem occurs, and scope_share is the fraction of the saving
// that falls there.
function drawFinding(finding, index) {
  const line = (label, text) =>
      text && html('p', {}, html('span', {class: 'label'}, `${label}: `), text);
  const saving = savingOf(finding);
  const withShare = (text, share) =>
      text && text + (share === null ? '' : ` (${formatPercent(share)})`);
  return html(
      'li', {},
      html(
          'div', {}, html('h3', {}, `${index + 1}. ${finding.rule}`),
          saving.share !== null && meter(saving.share),
          saving.text && note(saving.text)),
      html(
          'div', {}, html('p', {}, finding.message),
          line('Kernel', finding.kernel),
          line('Where', withShare(finding.scope, finding.scope_share)),
          line(
              'Python',
              withShare(finding.python_line, finding.python_line_share)),
          line('Remedy', finding.remedy)));
}

export function adviceSection({advice}) {
  if (!advice) return null;
  const {major, minor} = splitFindings(advice);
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
