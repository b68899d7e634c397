// Talking to the server: small calls, and the stream of a clip's pictures.

const API = new URL("..", import.meta.url);

function lostServer() {
  throw new Error("The server does not answer. Is echokeyframe still running?");
}

/** The server's response. A failure throws an Error that a reader can act on. */
export async function request(path, options = {}) {
  const response = await fetch(new URL(path, API), options).catch(lostServer);
  if (response.ok) return response;
  const { problem } = await response.json().catch(() => ({}));
  throw new Error(problem ?? `The server failed, with status ${response.status}.`);
}

export async function post(path, value) {
  const headers = { "Content-Type": "application/json" };
  return (await request(path, { method: "POST", headers, body: JSON.stringify(value) })).json();
}

/** One clip as it arrives: first what is known about it, and then its pictures in order. */
export class Reel {
  clip = null;
  pictures = [];
  /** Why the clip, or the rest of its pictures, will not come. */
  problem = null;
  /** The request itself failed, so another may do better. */
  hasFailed = false;
  onchange = () => {};
  #stopper = new AbortController();

  /** `send(abortSignal)` makes the request. */
  constructor(send) {
    this.finished = this.#read(send).catch((error) => this.#take({ problem: error.message, hasFailed: true }));
  }

  stop() {
    this.onchange = () => {};
    this.#stopper.abort();
  }

  async #read(send) {
    const response = await send(this.#stopper.signal);
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let unfinished = "";
    while (true) {
      const { done, value } = await reader.read().catch(lostServer);
      if (done) return;
      const lines = (unfinished + value).split("\n");
      unfinished = lines.pop();
      for (const line of lines) this.#take(JSON.parse(line));
    }
  }

  #take({ frame, picture, ...facts }) {
    if (!picture) {
      Object.assign(this, facts);
      this.onchange();
      return;
    }
    const image = new Image();
    image.onload = () => {
      this.pictures[frame] = image;
      this.onchange(frame);
    };
    image.src = picture;
  }
}
