// Zooms and pans the graph, and moves between its states with the arrow keys.
const [smallest, smallestAtFirst, largest, step] = [0.1, 0.95, 2, 1.25];
const dragThreshold = 4;
let zoom = 1;
let canvas;

export function setUpCanvas() {
  adopt();
  document.querySelector("main").addEventListener("refreshed", adopt);
  document.addEventListener("click", ({ target }) => zoomActions[target.dataset.zoom]?.());
  document.addEventListener("keydown", onKey);
}

// adopt sets up a canvas that has just appeared.
function adopt() {
  const found = document.getElementById("canvas");
  if (found === canvas || !(canvas = found)) return;
  canvas.addEventListener("wheel", onWheel, { passive: false });
  canvas.addEventListener("pointerdown", startDrag);
  canvas.addEventListener("dragstart", (event) => event.preventDefault());
  setZoom(Math.max(fittingZoom(), smallestAtFirst));
  const telling = ["[aria-current]", ".state.failed", ".state.running", ".pill"].map((selector) => innermost(selector)).find(Boolean);
  canvas.scrollTop = 0;
  centre(telling);
}

function innermost(selector) {
  const all = [...canvas.querySelectorAll(selector)];
  return all.find((node) => !node.parentNode.matches("g:has(> .frame)")) ?? all[0];
}

function centre(node) {
  const [to, from] = [middle(node), middle(canvas)];
  canvas.scrollBy(to.x - from.x, to.y - from.y);
}

function middle(node) {
  const box = node.getBoundingClientRect();
  return { x: box.left + box.width / 2, y: box.top + box.height / 2 };
}

function fittingZoom() {
  const { width, height } = canvas.firstElementChild.viewBox.baseVal;
  return Math.min(1, (canvas.offsetWidth - 16) / width, (canvas.offsetHeight - 16) / height);
}

// setZoom keeps the part of the graph that is at a point of the window where it is.
function setZoom(wanted, point = middle(canvas)) {
  const graph = canvas.firstElementChild;
  const before = graph.getBoundingClientRect();
  zoom = Math.min(Math.max(wanted, smallest), largest);
  document.documentElement.style.setProperty("--zoom", zoom);
  const after = graph.getBoundingClientRect();
  const scale = after.width / before.width;
  canvas.scrollBy(after.left + (point.x - before.left) * scale - point.x, after.top + (point.y - before.top) * scale - point.y);
}

const zoomActions = { in: () => setZoom(zoom * step), out: () => setZoom(zoom / step), fit: () => setZoom(fittingZoom()) };
const zoomKeys = { "+": "in", "=": "in", "-": "out", 0: "fit" };
const directions = { ArrowUp: [0, -1], ArrowDown: [0, 1], ArrowLeft: [-1, 0], ArrowRight: [1, 0] };

function onKey(event) {
  if (!event.target.closest(".stage") || event.ctrlKey || event.metaKey || event.altKey) return;
  zoomActions[zoomKeys[event.key]]?.();
  if (directions[event.key] && event.target.matches(".graph a")) {
    event.preventDefault();
    neighbour(event.target, directions[event.key])?.focus();
  }
}

function neighbour(node, [dx, dy]) {
  const from = middle(node);
  let best, shortest = Infinity;
  for (const other of canvas.querySelectorAll("a[href]")) {
    const to = middle(other);
    const [x, y] = [to.x - from.x, to.y - from.y];
    const ahead = x * dx + y * dy;
    const distance = Math.abs(x) + 3 * Math.abs(y); // rows are closer together than columns
    if (ahead > 12 * zoom && distance < shortest) [best, shortest] = [other, distance];
  }
  return best;
}

function onWheel(event) {
  if (!event.ctrlKey && !event.metaKey) return; // a pinch comes with ctrlKey
  event.preventDefault();
  setZoom(zoom * Math.exp(-Math.max(-30, Math.min(event.deltaY, 30)) / 150), { x: event.clientX, y: event.clientY });
}

function startDrag(down) {
  const onScrollbar = down.target === canvas && (down.offsetX > canvas.clientWidth || down.offsetY > canvas.clientHeight);
  if (down.pointerType !== "mouse" || down.button !== 0 || onScrollbar) return;
  const [left, top] = [canvas.scrollLeft + down.clientX, canvas.scrollTop + down.clientY];
  const drag = new AbortController();
  const move = (event) => {
    if (Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > dragThreshold) {
      canvas.setPointerCapture(down.pointerId); // so that letting go follows no link
    }
    canvas.scrollTo(left - event.clientX, top - event.clientY);
  };
  addEventListener("pointermove", move, { signal: drag.signal });
  addEventListener("pointerup", () => drag.abort(), { signal: drag.signal });
}
