// Fetches HTML from the console.

const token = document.querySelector("meta[name=csrf-token]").content;

/** The response, and its body as a document. It rejects if there is no answer in `timeout` ms. */
export async function fetchHtml(address, { timeout = 30_000, signal, ...options } = {}) {
  signal = AbortSignal.any([AbortSignal.timeout(timeout), ...(signal ? [signal] : [])]);
  const headers = { "X-CSRF-Token": token, "X-Requested-With": "fetch" };
  const response = await fetch(address, { ...options, headers, signal });
  return { response, page: new DOMParser().parseFromString(await response.text(), "text/html") };
}
