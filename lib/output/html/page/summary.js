// The verdict, the split of time behind it, what is missing, and the advice.
import {html, legend, meter, note, section, withTip} from './dom.js';
import {asPercent, asTime} from './units.js';

function splitOf({parts, whole}) {
  const sum = parts.reduce((ns, part) => ns + part.ns, 0);
  const ofScopes = ['compute', 'communication', 'copy', 'other', 'sky'];
  const shown = parts.map(
      (part, i) => ({
        ns: part.ns,
        color: `var(--${part.kind === 'scope' ? ofScopes[i] : part.kind})`,
        hatched:
            part.kind !== 'scope' && i > 0 && parts[i - 1].kind === part.kind,
        label: [`${part.label} `, html('strong', {}, asPercent(part.ns / sum))],
      }));
  const pieces = shown.map(
      (part, i) => withTip(
          html('div', {
            class: part.hatched && 'hatched',
            style: {
              flex: `${1000 * part.ns / sum} 0 0`,
              backgroundColor: part.color
            }
          }),
          () => [parts[i].label, asTime(part.ns)]));
  return [
    html('div', {class: 'stack'}, pieces),
    legend(shown.filter((part) => part.ns >= sum / 2000)), note(`Of ${whole}.`)
  ];
}

function alertOf(title, lines, kind = '') {
  return lines && lines.length > 0 &&
      html('div', {class: `alert ${kind}`}, html('strong', {}, title),
           html('ul', {}, lines.map((line) => html('li', {}, line))));
}

export function summarySection(data) {
  return html(
      'section', {id: 'summary', 'aria-label': 'Summary'},
      html('h1', {}, data.headline),
      data.split && data.split.parts.length > 0 && splitOf(data.split),
      data.narrowing &&
          note(`This page is of a part of the trace: ${data.narrowing}.`),
      alertOf('The check failed', data.failures, 'failed'),
      alertOf('Too noisy to judge', data.too_noisy, 'failed'),
      alertOf('Warnings', data.warnings));
}

function findingOf(finding, place) {
  const line = (label, text) =>
      text && html('p', {}, html('span', {class: 'label'}, `${label}: `), text);
  const share = finding.share === null ? '' : ` (${asPercent(finding.share)})`;
  const part = finding.scope_share === null ?
      '' :
      ` (${asPercent(finding.scope_share)})`;
  return html(
      'li', {},
      html(
          'div', {}, html('h3', {}, `${place + 1}. ${finding.rule}`),
          meter(finding.share),
          note(`Up to ${asTime(finding.cost_ns)}${share}`)),
      html(
          'div', {}, html('p', {}, finding.message),
          line('Kernel', finding.kernel),
          line('Where', finding.scope && finding.scope + part),
          line('Remedy', finding.remedy)));
}

export function adviceSection({advice}) {
  if (!advice) return null;
  const matters = (finding) => finding.rule === 'hang' || finding.share >= 0.01;
  const major = advice.filter(matters);
  const minor = advice.filter((finding) => !matters(finding));
  return section(
      'advice', 'Advice',
      major.length === 0 &&
          html('p', {}, 'No rule finds anything worth fixing.'),
      html('ol', {class: 'advice'}, major.map(findingOf)),
      minor.length > 0 &&
          html(
              'details', {}, html('summary', {}, `${minor.length} under 1%`),
              html(
                  'ol', {class: 'advice'},
                  minor.map(
                      (finding, i) => findingOf(finding, major.length + i)))));
}
