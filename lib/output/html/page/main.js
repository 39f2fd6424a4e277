// The entry point of the page's script; esbuild bundles it with the modules
// that it imports. Decodes the data that RenderPage (html/page.cc) embedded,
// and draws the sections. Each section function takes the whole data object,
// and returns a <section>, or a falsy value if there is no data for it.
import {diffSection, scalingSection} from './comparisons.js';
import {html} from './dom.js';
import {efficiencySection, ranksSection} from './efficiency.js';
import {flameSection, sampleFlameSection} from './flame.js';
import {matricesSection} from './heat_map.js';
import {activitySection, rooflineSection} from './hw_counters.js';
import {stepMapSection} from './step_map.js';
import {adviceSection, summarySection} from './summary.js';
import {tablesSection} from './tables.js';
import {timeSeriesSection} from './time_series.js';
import {timelineSection} from './timeline.js';

// Returns a promise of the data, which is embedded as deflated JSON in base64.
function decodeData() {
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
        timeSeriesSection,
        stepMapSection,
        activitySection,
        timelineSection,
        matricesSection,
        flameSection,
        sampleFlameSection,
        rooflineSection,
        efficiencySection,
        ranksSection,
        tablesSection,
      ].map((drawSection) => drawSection(data))
          .filter(Boolean);
  document.querySelector('main').replaceChildren(...sections);
  document.querySelector('nav').replaceChildren(...sections.map(
      (section) => html(
          'a', {href: `#${section.id}`}, section.getAttribute('aria-label'))));
}

document.getElementById('loading').textContent = 'Loading...';
Promise.resolve().then(decodeData).then(drawPage).catch((error) => {
  document.querySelector('main').textContent = 'This page cannot be shown. ' +
      `The file may be damaged, or the browser may predate 2023. (${error})`;
  throw error;
});
