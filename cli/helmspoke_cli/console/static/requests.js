// Fetches HTML from the console.

const token = document.querySelector("meta[name=csrf-token]").content;

/** The response, and its body as a document. It rejects if there is no answer. */
export async function fetchHtml(address, options = {}) {
  const headers = { "X-CSRF-Token": token, "X-Requested-With": "fetch" };
  const response = await fetch(address, { ...options, headers });
  return { response, page: new DOMParser().parseFromString(await response.text(), "text/html") };
}
