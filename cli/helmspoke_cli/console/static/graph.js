// Scrolls a drawing that is larger than its frame, so that its centre is in sight.

const frame = document.getElementById("canvas");
const centre = frame?.querySelector(".centre");

if (centre) {
  const [outer, inner] = [frame, centre].map((each) => each.getBoundingClientRect());
  const offset = (start, end) => (inner[start] + inner[end] - outer[start] - outer[end]) / 2;
  frame.scrollBy(offset("left", "right"), offset("top", "bottom"));
}
