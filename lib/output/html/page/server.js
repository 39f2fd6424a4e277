// The requests that a page from `gpuprof view` sends to its server
// (tools/view/viewer.cc). A page from `gpuprof report` sends none.
import {html} from './dom.js';

const FOLLOW_INTERVAL_MS = 2000;

export class Server {
  // `version` says which reading of the trace the page shows.
  constructor(version) {
    this.version = version;
    this.token = new URLSearchParams(location.search).get('token');
  }

  // Returns a promise of the JSON at `path`. It rejects with a message for the
  // user.
  async get(path, parameters = {}) {
    const query = new URLSearchParams(
        {...parameters, token: this.token, version: this.version});
    const response = await fetch(`${path}?${query}`).catch(() => {
      throw new Error('gpuprof view is no longer running.');
    });
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  }

  // Returns a check box. While it is checked and isUndisturbed() is true, the
  // page reloads whenever the trace has grown.
  followControl(isUndisturbed) {
    const box = html('input', {type: 'checkbox', id: 'follow', checked: ''});
    const check = async () => {
      if (box.checked && isUndisturbed() && !document.hidden) {
        const {version} = await this.get('follow').catch(() => this);
        if (version !== this.version) return location.reload();
      }
      setTimeout(check, FOLLOW_INTERVAL_MS);
    };
    setTimeout(check, FOLLOW_INTERVAL_MS);
    return html('label', {}, box, ' Follow the trace');
  }
}
