// A click widens a box to the whole graph. The top box, or Escape, undoes that.
const PADDING_PX = 7;
const SLACK = 1e-6; // for the rounding of places
const graph = document.getElementById("frames");
const boxes = [...graph.children].map((element) => {
  const [x, y, width] = ["x", "y", "width"].map((it) => parseFloat(element.getAttribute(it)));
  element.style.cursor = "pointer";
  return { element, x, y, width, label: element.lastChild.getAttribute("aria-label") };
});
let chosen = boxes[0];

const ruler = new OffscreenCanvas(1, 1).getContext("2d");
ruler.font = getComputedStyle(graph).font;

function fit(label, pixels) {
  if (pixels < 2 * PADDING_PX) return "";
  if (ruler.measureText(label).width <= pixels) return label;
  const letters = [...label];
  while (letters.length && ruler.measureText(`${letters.join("")}…`).width > pixels) letters.pop();
  return letters.length > 1 ? `${letters.join("")}…` : "";
}

function zoom(to) {
  chosen = to;
  const pixels = graph.width.baseVal.value;
  for (const { element, x, y, width, label } of boxes) {
    const left = Math.max(x, to.x);
    const overlap = Math.min(x + width, to.x + to.width) - left;
    const share = Math.max(overlap, 0) / to.width;
    element.setAttribute("display", overlap > SLACK ? "inline" : "none");
    element.setAttribute("opacity", y < to.y ? 0.5 : 1);
    element.setAttribute("x", `${(100 * (left - to.x)) / to.width}%`);
    element.setAttribute("width", `${100 * share}%`);
    element.lastChild.textContent = fit(label, share * pixels - PADDING_PX);
  }
}

if (chosen) {
  for (const box of boxes) box.element.addEventListener("click", () => zoom(box));
  addEventListener("keydown", (event) => event.key === "Escape" && zoom(boxes[0]));
  addEventListener("resize", () => zoom(chosen));
  zoom(chosen);
}
