// Unpacks the data, and draws each section that has any.
import {diffSection, scalingSection} from './comparisons.js';
import {activitySection, rooflineSection} from './counters.js';
import {coursesSection} from './courses.js';
import {html} from './dom.js';
import {efficiencySection, ranksSection} from './efficiency.js';
import {flameSection, sampleFlameSection} from './flame.js';
import {matricesSection} from './heat_map.js';
import {adviceSection, summarySection} from './summary.js';
import {tablesSection} from './tables.js';
import {timelineSection} from './timeline.js';

function unpackData() {
  const text = atob(document.getElementById('data').textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(
                          new DecompressionStream('deflate')))
      .json();
}

function drawPage(data) {
  const inputs = data.inputs.slice(0, 4).join(', ') +
      (data.inputs.length > 4 ? ` and ${data.inputs.length - 4} more` : '');
  document.title = `${inputs} - gpuprof`;
  document.getElementById('inputs').textContent = inputs;
  const sections =
      [
        summarySection,
        adviceSection,
        diffSection,
        scalingSection,
        coursesSection,
        activitySection,
        timelineSection,
        matricesSection,
        flameSection,
        sampleFlameSection,
        rooflineSection,
        efficiencySection,
        ranksSection,
        tablesSection,
      ].map((make) => make(data))
          .filter(Boolean);
  document.querySelector('main').replaceChildren(...sections);
  document.querySelector('nav').replaceChildren(...sections.map(
      (made) =>
          html('a', {href: `#${made.id}`}, made.getAttribute('aria-label'))));
}

document.getElementById('loading').textContent = 'Loading...';
Promise.resolve().then(unpackData).then(drawPage).catch((error) => {
  document.querySelector('main').textContent =
      `This page cannot be shown. It may be damaged, or the browser older than 2023. (${
          error})`;
  throw error;
});
