// One picture of the viewer: a plane, as seen at some place and zoom.
//
// Its `view` has a `title`, `marks` for the top and right edges, and:
//   plane()        its `origin`, `right` and `down`, in the scan's millimetres
//   isWindowed     whether it gives only what is in sight, and so must be asked again when that changes
//   load(plane, pane)  a promise of its picture: a `grey` image, its `crop` and `box`, and `outline(context)`
//   slices         if it has several: range(), place() and goTo(place), in steps of one slice
import { element } from "dom";
import { add, dot, minus, mixed, normalOf, projected } from "vectors";

export class Pane {
  #isLoading = false;
  #isOutdated = false;

  constructor(view, viewer) {
    Object.assign(this, { view, viewer, picture: null, centre: viewer.centre });
    this.grey = element("canvas");
    this.marks = element("canvas", { role: "img", ariaLabel: view.title || "The scan" });
    this.enlarge = element("button", { title: "Enlarge ( F )", ariaLabel: "Enlarge", tabIndex: -1 }, "⤢");
    this.slider = element("input", { type: "range", step: "any", ariaLabel: "Slice", hidden: !view.slices });
    this.slider.tabIndex = -1;
    this.slider.oninput = () => view.slices.goTo(this.slider.valueAsNumber);
    this.element = element("div", { className: "pane" }, this.grey, this.marks, this.slider, this.enlarge);
    this.element.dataset.view = view.name;
    this.element.pane = this;
  }

  get plane() {
    return this.view.plane();
  }

  /** Pixels a millimetre. */
  get scale() {
    return (
      (this.viewer.zoom * Math.min(this.width / (this.view.aspect ?? 1), this.height)) / this.viewer.field
    );
  }

  toScreen(point) {
    const { right, down } = this.plane;
    const offset = minus(point, this.centre);
    return [
      this.width / 2 + this.scale * dot(offset, right),
      this.height / 2 + this.scale * dot(offset, down),
    ];
  }

  toWorld([x, y]) {
    const { plane } = this;
    const weights = [(x - this.width / 2) / this.scale, (y - this.height / 2) / this.scale, 0];
    return add(projected(this.centre, plane), mixed(weights, [plane.right, plane.down, normalOf(plane)]));
  }

  pointOf(event) {
    const { left, top } = this.marks.getBoundingClientRect();
    return this.toWorld([event.clientX - left, event.clientY - top]);
  }

  /** Only the latest wish is met, so that a fast wheel builds no backlog. */
  async load() {
    this.#isOutdated = true;
    if (this.#isLoading) return this.loaded;
    this.#isLoading = true;
    this.loaded = (async () => {
      try {
        while (this.#isOutdated && this.element.isConnected) {
          this.#isOutdated = false;
          this.#fit();
          const { plane } = this;
          this.picture = { ...(await this.view.load(plane, this)), plane };
          this.draw();
        }
      } finally {
        this.#isLoading = false;
      }
    })();
    return this.loaded;
  }

  /** After its place, zoom or size has changed. A server that is gone is reported elsewhere. */
  follow() {
    this.draw();
    if (this.view.isWindowed && this.picture) this.load().catch(() => null);
  }

  resized() {
    if (this.#fit()) this.follow();
  }

  /** Says whether its size has changed. A pane that is hidden keeps its last. */
  #fit() {
    const width = this.element.clientWidth || this.width || 1;
    const height = this.element.clientHeight || this.height || 1;
    if (width === this.width && height === this.height) return false;
    Object.assign(this, { width, height });
    for (const canvas of [this.grey, this.marks]) {
      canvas.width = Math.round(width * devicePixelRatio);
      canvas.height = Math.round(height * devicePixelRatio);
    }
    return true;
  }

  draw() {
    if (!this.width || !this.element.isConnected) return;
    const [grey, marks] = [this.grey, this.marks].map((canvas) => canvas.getContext("2d"));
    for (const context of [grey, marks]) {
      context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
      context.clearRect(0, 0, this.width, this.height);
    }
    if (this.view.slices) {
      const [min, max] = this.view.slices.range();
      Object.assign(this.slider, { min, max, value: this.view.slices.place() });
    }
    if (!this.picture) return;
    this.#inMillimetres(grey, () =>
      grey.drawImage(this.picture.grey, ...this.picture.crop, ...this.picture.box),
    );
    if (this.viewer.hasOutlines) this.#inMillimetres(marks, () => this.picture.outline?.(marks, this.scale));
    for (const painter of this.viewer.painters) {
      marks.save();
      painter(this, marks);
      marks.restore();
    }
  }

  #inMillimetres(context, paint) {
    const { right, down } = this.picture.plane;
    context.save();
    context.translate(this.width / 2, this.height / 2);
    context.scale(this.scale, this.scale);
    context.translate(-dot(this.centre, right), -dot(this.centre, down));
    paint();
    context.restore();
  }
}
