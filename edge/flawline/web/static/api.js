// Talks to the station.

const NO_ANSWER = "The station does not answer. Check its power and the network.";

class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

async function call(path, options) {
  let response;
  try {
    response = await fetch(`api/${path}`, options);
  } catch {
    throw new Refusal(NO_ANSWER, 0);
  }
  if (response.status === 401) dispatchEvent(new Event("signedout"));
  const answer = await response.json().catch(() => {
    if (response.ok) throw new Refusal(NO_ANSWER, 0);
    return {};
  });
  if (!response.ok) throw new Refusal(answer.error ?? `The station failed (${response.status}).`, response.status);
  return answer;
}

export function withQuery(path, values = {}) {
  const query = String(new URLSearchParams(Object.entries(values).filter(([, value]) => value != null)));
  return query ? `${path}?${query}` : path;
}

export const get = (path, values, signal) => call(withQuery(path, values), { signal });
export const upload = (path, body) => call(path, { method: "POST", headers: { "X-Flawline": "1" }, body });
export const post = (path, values = {}) => upload(path, JSON.stringify(values));
export const sleep = (durationMs) => new Promise((resolve) => setTimeout(resolve, durationMs));

/** Repeats `work` until `signal` aborts, and not while the tab is hidden: a page that nobody sees costs nothing. */
export async function repeat(work, pauseMs, signal) {
  while (!signal?.aborted) {
    if (document.hidden) {
      await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
      continue;
    }
    try {
      await work();
    } catch (error) {
      if (!(error instanceof Refusal)) reportError(error); // lost contact is shown by the status alone
    }
    await sleep(pauseMs());
  }
}
