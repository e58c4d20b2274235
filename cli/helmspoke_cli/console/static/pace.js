// How long a page rests after it has fetched itself, so that a busy server is asked less often.

// Milliseconds.
const [SHORTEST_REST, LONGEST_REST] = [200, 5000];

let earlierFetch = 0;

/**
 * The rest after a fetch that took `duration`. It is as long as the quicker of the last two fetches,
 * because a single slow one, as in a garbage collection, has delayed the next change enough.
 */
export function restAfter(duration) {
  const usual = Math.min(duration, earlierFetch);
  earlierFetch = duration;
  return Math.min(Math.max(usual, SHORTEST_REST), LONGEST_REST);
}
