// @ts-check
// The two live parts of a report: the choice between panels, and the zoomable chart of jobs on nodes.

/** @typedef {[label: string, user: string, start: number, end: number, wait: number, bars: [number, number][]]} Job */
/** @typedef {{rows: string[], start_s: number, end_s: number, cells: {jobs?: Job[], load?: string[]}}} Chart */
/** @typedef {{slots: number, first_day: string | null}} Frame */
/** @typedef {{from: number, to: number, top: number, bottom: number}} View Seconds across, and rows down. */
/** @typedef {{time: number, row: number}} Spot */

const [MINUTE, HOUR, DAY] = [60, 3600, 86400];
const TIME_STEPS = [1, 10, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR];
const DAY_STEPS = [1, 2, 7, 14, 30, 90, 365, 3650, 36500];
const WAITS = [
  { below: MINUTE, colour: "#a9cbe8", name: "waited under 1 min" },
  { below: HOUR, colour: "#1f6fb2", name: "under 1 h" },
  { below: 6 * HOUR, colour: "#e69f00", name: "under 6 h" },
  { below: Infinity, colour: "#c9503a", name: "longer" },
];
const [LEFT, BELOW] = [72, 22];

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Element} parent
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 */
function append(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

/** Seconds in their two largest units. @param {number} seconds */
function duration(seconds) {
  const amounts = [seconds / DAY, (seconds % DAY) / HOUR, (seconds % HOUR) / MINUTE, seconds % MINUTE].map(Math.floor);
  const first = amounts.findIndex((amount) => amount > 0);
  const parts = ["d", "h", "min", "s"].map((unit, index) => (amounts[index] > 0 ? `${amounts[index]} ${unit}` : ""));
  return parts.slice(first, first + 2).join(" ").trim() || "0 s";
}

/** Moves and shrinks a range so that it lies inside another. @param {number[]} range @param {number[]} outer */
function inside([from, to], [low, high], least = 1) {
  const width = Math.min(Math.max(to - from, least), high - low);
  const start = Math.min(Math.max((from + to - width) / 2, low), high - width);
  return [start, start + width];
}

class NodeChart {
  /** @param {Element} figure */
  constructor(figure) {
    /** @type {[Frame, Chart]} */
    const [frame, chart] = JSON.parse(figure.querySelector("script")?.textContent ?? "");
    this.frame = frame;
    this.chart = chart;
    /** @type {View} */
    this.whole = { from: chart.start_s, to: Math.max(chart.end_s, chart.start_s + 1), top: 0, bottom: chart.rows.length };
    this.view = this.whole;
    this.load = chart.cells.load && loadPicture(chart.cells.load);
    this.addTools(figure);
    this.canvas = append(figure, "canvas", { role: "img", ariaLabel: "Jobs on nodes over time" });
    this.canvas.style.height = `${Math.min(Math.max(chart.rows.length * 36, 120), 520) + BELOW}px`;
    this.readout = append(figure, "output", { textContent: "Drag a box to zoom in; point at the chart for details." });
    const legend = append(figure, "ul", { className: "legend" });
    for (const { colour, name } of chart.cells.jobs ? WAITS : []) {
      const entry = append(legend, "li");
      append(entry, "i").style.background = colour;
      entry.append(name);
    }
    this.followPointer();
    new ResizeObserver(() => this.draw()).observe(this.canvas);
  }

  /** @param {Element} figure */
  addTools(figure) {
    /** @param {number} zoom @param {number} shift */
    const moved = (zoom, shift) => {
      const { from, to } = this.view;
      const [middle, half] = [(from + to) / 2 + shift * (to - from), (to - from) / 2 / zoom];
      return { ...this.view, from: middle - half, to: middle + half };
    };
    const tools = append(figure, "div", { className: "tools" });
    const views = {
      "Zoom in": () => moved(2, 0),
      "Zoom out": () => moved(0.5, 0),
      Earlier: () => moved(1, -0.5),
      Later: () => moved(1, 0.5),
      All: () => this.whole,
    };
    for (const [textContent, view] of Object.entries(views)) {
      append(tools, "button", { type: "button", textContent, onclick: () => this.show(view()) });
    }
  }

  followPointer() {
    /** @type {PointerEvent | null} */
    let pressed = null;
    const pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    /** @type {ImageData | null} */
    let underBox = null;
    this.canvas.onpointerdown = (event) => {
      pressed = event;
      underBox = pen.getImageData(0, 0, this.canvas.width, this.canvas.height);
      this.describe(this.spot(event));
    };
    this.canvas.onpointermove = (event) => {
      if (!pressed || !underBox) return this.describe(this.spot(event));
      pen.putImageData(underBox, 0, 0);
      pen.strokeStyle = "#1c2530";
      pen.strokeRect(pressed.offsetX, pressed.offsetY, event.offsetX - pressed.offsetX, event.offsetY - pressed.offsetY);
    };
    this.canvas.onpointerup = this.canvas.onpointerleave = (event) => {
      if (!pressed) return;
      const [a, b] = [this.spot(pressed), this.spot(event)];
      const box = { from: Math.min(a.time, b.time), to: Math.max(a.time, b.time) };
      const rows = { top: Math.floor(Math.min(a.row, b.row)), bottom: Math.ceil(Math.max(a.row, b.row)) };
      const [isWide, isTall] = [Math.abs(event.clientX - pressed.clientX) > 8, Math.abs(event.clientY - pressed.clientY) > 8];
      pressed = null;
      this.show({ ...this.view, ...(isWide && box), ...(isTall && rows) });
    };
  }

  /** @param {View} view */
  show(view) {
    const [from, to] = inside([view.from, view.to], [this.whole.from, this.whole.to], 10);
    const [top, bottom] = inside([view.top, view.bottom], [0, this.whole.bottom]);
    this.view = { from, to, top, bottom };
    this.draw();
  }

  /** The size of the part that holds the jobs. */
  area() {
    return [this.canvas.clientWidth - LEFT, this.canvas.clientHeight - BELOW];
  }

  /** @param {PointerEvent} event @returns {Spot} */
  spot(event) {
    const [[width, height], { from, to, top, bottom }] = [this.area(), this.view];
    const corner = this.canvas.getBoundingClientRect();
    const [x, y] = [event.clientX - corner.left - LEFT, event.clientY - corner.top];
    return { time: from + (x / width) * (to - from), row: top + (y / height) * (bottom - top) };
  }

  /** @param {number} second */
  moment(second) {
    if (!this.frame.first_day) return duration(second);
    return new Date(Date.parse(this.frame.first_day) + second * 1000).toISOString().slice(5, 16).replace("T", " ");
  }

  /** @param {Spot} spot */
  describe({ time, row }) {
    const [node, slot] = [this.chart.rows[Math.floor(row)], row * this.frame.slots];
    if (!node || time < this.view.from) return;
    const job = this.chart.cells.jobs?.find(
      ([, , start, end, , bars]) => start <= time && time < end && bars.some(([first, n]) => first <= slot && slot < first + n),
    );
    const what = job ? `: job ${job[0]} of ${job[1]} waited ${duration(job[4])} and ran ${duration(job[3] - job[2])}` : "";
    this.readout.textContent = `${node} at ${this.moment(time)}${what}`;
  }

  draw() {
    const [[width, height], { from, to, top, bottom }] = [this.area(), this.view];
    const pen = this.canvas.getContext("2d");
    if (!pen || width <= 0) return;
    this.canvas.width = this.canvas.clientWidth * devicePixelRatio;
    this.canvas.height = this.canvas.clientHeight * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    /** @param {number} second */
    const x = (second) => LEFT + ((second - from) / (to - from)) * width;
    /** @param {number} row */
    const y = (row) => ((row - top) / (bottom - top)) * height;
    pen.save();
    pen.rect(LEFT, 0, width, height);
    pen.fillStyle = "#f4f6f8";
    pen.fill();
    pen.clip();
    const shown = this.drawCells(pen, x, y);
    pen.restore();
    this.drawAxes(pen, x, y);
    Object.assign(this.canvas.dataset, { from: Math.round(from), to: Math.round(to), jobs: shown });
  }

  /**
   * Returns the number of jobs in view.
   * @param {CanvasRenderingContext2D} pen @param {(second: number) => number} x @param {(row: number) => number} y
   */
  drawCells(pen, x, y) {
    const { whole, view } = this;
    if (this.load) {
      pen.imageSmoothingEnabled = false;
      pen.drawImage(this.load, x(whole.from), y(0), x(whole.to) - x(whole.from), y(whole.bottom) - y(0));
    }
    const jobs = (this.chart.cells.jobs ?? []).filter(([, , start, end]) => end >= view.from && start <= view.to);
    /** A gap sets neighbours apart where they are large enough to spare it. @param {number} size */
    const trimmed = (size) => (size > 3 ? size - 0.7 : Math.max(size, 0.3));
    for (const [, , start, end, wait, bars] of jobs) {
      pen.fillStyle = WAITS.find(({ below }) => wait < below)?.colour ?? "";
      for (const [first, count] of bars) {
        const [upper, lower] = [y(first / this.frame.slots), y((first + count) / this.frame.slots)];
        pen.fillRect(x(start), upper, trimmed(x(end) - x(start)), trimmed(lower - upper));
      }
    }
    return jobs.length;
  }

  /** @param {CanvasRenderingContext2D} pen @param {(second: number) => number} x @param {(row: number) => number} y */
  drawAxes(pen, x, y) {
    const [[width, height], { from, to, top, bottom }] = [this.area(), this.view];
    Object.assign(pen, { font: "11px system-ui, sans-serif", textBaseline: "middle", textAlign: "right" });
    const rowStep = Math.ceil(16 / (y(1) - y(0)));
    for (let row = Math.ceil(top); row < bottom; row += rowStep) {
      pen.fillStyle = "#566270";
      pen.fillText(this.chart.rows[row], LEFT - 6, Math.max(y(row + 0.5), 6), LEFT - 8);
      pen.fillStyle = "#fff";
      if (rowStep === 1) pen.fillRect(LEFT, y(row) - 1, width, 2);
    }
    const steps = [...TIME_STEPS, ...DAY_STEPS.map((days) => days * DAY)];
    const step = steps.find((seconds) => x(seconds) - x(0) >= 80) ?? to - from;
    Object.assign(pen, { fillStyle: "#566270", textAlign: "center" });
    for (let second = Math.ceil(from / step) * step; second <= to; second += step) {
      pen.fillRect(x(second), height, 1, 4);
      if (x(second) < LEFT + width - 30) pen.fillText(this.moment(second), x(second), height + 13);
    }
  }
}

/** A picture with a pixel for each digit, darker where the nodes were busier. @param {string[]} rows */
function loadPicture(rows) {
  const picture = Object.assign(document.createElement("canvas"), { width: rows[0].length, height: rows.length });
  const pixels = new ImageData(picture.width, picture.height);
  [...rows.join("")].forEach((digit, index) => pixels.data.set([31, 111, 178, (Number(digit) / 9) * 255], 4 * index));
  picture.getContext("2d")?.putImageData(pixels, 0, 0);
  return picture;
}

/** Shows one of a group's panels at a time. @param {Element} group */
function offerPanels(group) {
  const panels = [...group.querySelectorAll("section")];
  if (panels.length < 2) return;
  const choice = Object.assign(document.createElement("select"), { ariaLabel: "Variant" });
  choice.append(...panels.map((panel) => new Option(panel.querySelector("h3")?.textContent ?? "")));
  const show = () => panels.forEach((panel, index) => (panel.hidden = index !== choice.selectedIndex));
  choice.onchange = show;
  group.prepend(choice);
  show();
}

document.querySelectorAll(".panels").forEach(offerPanels);
document.querySelectorAll(".nodes").forEach((figure) => new NodeChart(figure));
