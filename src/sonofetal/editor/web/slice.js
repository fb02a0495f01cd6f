// A slice from the server, as a picture with its outlines.

// For each pattern of a cell's four corners, the pairs of its sides that an outline joins.
const [TOP, RIGHT, BOTTOM, LEFT] = [
  [0.5, 0],
  [1, 0.5],
  [0.5, 1],
  [0, 0.5],
];
const JOINS = [
  [],
  [[LEFT, TOP]],
  [[TOP, RIGHT]],
  [[LEFT, RIGHT]],
  [[RIGHT, BOTTOM]],
  [
    [LEFT, TOP],
    [RIGHT, BOTTOM],
  ],
  [[TOP, BOTTOM]],
  [[LEFT, BOTTOM]],
];

/** By label, its edge in pixels, by marching squares. */
function edgesOf(labels, width, height) {
  const paths = new Map();
  const stride = width + 2;
  const padded = new Uint8Array(stride * (height + 2));
  for (let y = 0; y < height; y++)
    padded.set(labels.subarray(y * width, (y + 1) * width), (y + 1) * stride + 1);
  for (let y = -1; y < height; y++) {
    for (let x = -1, n = (y + 1) * stride; x < width; x++, n++) {
      const first = padded[n];
      if (first === padded[n + 1] && first === padded[n + stride] && first === padded[n + stride + 1])
        continue;
      const corners = [first, padded[n + 1], padded[n + stride + 1], padded[n + stride]];
      for (const label of new Set(corners.filter(Boolean))) {
        const pattern = corners.reduce((bits, one, place) => bits + ((one === label) << place), 0);
        if (!paths.has(label)) paths.set(label, new Path2D());
        for (const [from, to] of JOINS[Math.min(pattern, 15 - pattern)]) {
          paths.get(label).moveTo(x + from[0] + 0.5, y + from[1] + 0.5);
          paths.get(label).lineTo(x + to[0] + 0.5, y + to[1] + 0.5);
        }
      }
    }
  }
  return paths;
}

function greyCanvas(greys, width, height) {
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  for (let n = 0; n < pixels.length; n++) pixels[n] = 0xff000000 | (greys[n] * 0x010101);
  const canvas = new OffscreenCanvas(width, height);
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

/** `layers` are the scene's. Only the segments that `isShown` are outlined. */
export function pictureOf(buffer, layers, isShown) {
  const bytes = new Uint8Array(buffer);
  const start = bytes.indexOf(10) + 1;
  const { box, width, height } = JSON.parse(new TextDecoder().decode(bytes.subarray(0, start)));
  const plane = (n) => bytes.subarray(start + n * width * height, start + (n + 1) * width * height);
  const edges = layers.map((_, n) => edgesOf(plane(n + 1), width, height));
  const step = box[2] / width;
  function outline(context, scale) {
    context.translate(box[0], box[1]);
    context.scale(step, step);
    Object.assign(context, { lineWidth: 1.3 / (scale * step), lineCap: "round" });
    for (const [n, { segments }] of layers.entries()) {
      for (const [label, path] of [...edges[n]].sort(
        ([a], [b]) => segments[a - 1].isMain - segments[b - 1].isMain,
      )) {
        context.strokeStyle = `rgb(${segments[label - 1].colour})`;
        if (isShown(segments[label - 1])) context.stroke(path);
      }
    }
  }
  return { grey: greyCanvas(plane(0), width, height), crop: [0, 0, width, height], box, outline };
}
