// One layer of a scene: its preview, a sharper patch of the part in view, and its vessel form.

const PLATE_SIDE = 384; // The lighting and contrast are measured at this size.
const BLACK = 8; // Anything darker lies outside the field.
const PATCH_DELAY_MS = 150;

function newCanvas(width, height) {
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  return canvas.getContext("2d", { willReadFrequently: true });
}

function canvasOf(width, height, colourAt) {
  const context = newCanvas(width, height);
  const pixels = context.createImageData(width, height);
  for (let at = 0; at < width * height; at++) pixels.data.set(colourAt(at), 4 * at);
  context.putImageData(pixels, 0, 0);
  return context.canvas;
}

async function loadImage(src) {
  return createImageBitmap(await (await fetch(src)).blob());
}

/** Draw an image over a frame of `size`, or over a box of it. */
function cover(context, image, [width, height], [left, top] = [0, 0]) {
  context.drawImage(image, left - 0.5, top - 0.5, width, height);
}

/** Sums over a square window, with zeros past the edge. */
function boxSum(values, width, radius) {
  for (let pass = 0; pass < 2; pass++) {
    const height = values.length / width;
    const turned = new Float32Array(values.length);
    for (let y = 0; y < height; y++) {
      for (let x = -radius, sum = 0; x < width; x++) {
        if (x + radius < width) sum += values[y * width + x + radius];
        if (x > radius) sum -= values[y * width + x - radius - 1];
        if (x >= 0) turned[x * height + y] = sum;
      }
    }
    [values, width] = [turned, height];
  }
  return values;
}

function localMean(values, weights, width, radius) {
  const smooth = (plane) => boxSum(boxSum(plane, width, radius), width, radius);
  const total = smooth(weights);
  return smooth(values.map((value, at) => value * weights[at])).map((sum, at) => sum / (total[at] + 1e-3));
}

class Picture {
  constructor(layer, image) {
    Object.assign(this, layer);
    this.preview = { image, corner: [0, 0], size: layer.size };
    this.patches = new Map(); // pane -> { url, timer, tile }
  }

  /** At a small size: the field, the green channel's lighting and contrast, and what is left. */
  get plate() {
    return (this.measured ??= this.#measure());
  }

  #measure() {
    const [width, height] = this.size.map((side) => Math.ceil((side * PLATE_SIDE) / Math.max(...this.size)));
    const context = newCanvas(width, height);
    context.imageSmoothingQuality = "high";
    context.drawImage(this.preview.image, 0, 0, width, height);
    const { data } = context.getImageData(0, 0, width, height);
    const green = new Float32Array(width * height).map((_, at) => data[4 * at + 1]);
    const dark = green.map((value, at) => Math.max(data[4 * at], value, data[4 * at + 2]) < BLACK);
    const surround = boxSum(dark.map((isDark) => isDark - 0.5), width, 3).map((votes) => votes > 0); // not a dark vessel
    const field = boxSum(surround, width, 3).map((count) => count < 0.5);
    const light = localMean(green, field, width, 5);
    const detail = green.map((value, at) => (value - light[at]) * field[at]);
    const spread = localMean(detail.map(Math.abs), field, width, 16);
    const usual = detail.reduce((sum, value) => sum + Math.abs(value), 0) / (field.reduce((a, b) => a + b) || 1);
    const contrast = spread.map((value) => 0.6 * value + 0.4 * usual + 0.2);
    return {
      width,
      height,
      field,
      detail: detail.map((value, at) => clamp(value / contrast[at], -4, 4)),
      levels: canvasOf(width, height, (at) => [light[at], 40 * Math.sqrt(contrast[at]), 255 * field[at], 255]),
    };
  }

  /** 1 if the vessels are bright and -1 if they are dark: they are the detail's long tail. */
  get polarity() {
    return (this.sign ??= Math.sign(this.plate.detail.reduce((sum, value) => sum + value ** 3, 0)) || -1);
  }

  /** Where an aligned partner clearly shows the same structures, it settles the polarity. */
  follow(partner) {
    if (this.sign) return;
    const [ours, theirs] = [this.plate, partner.plate];
    let [product, energy] = [0, 0];
    ours.detail.forEach((value, at) => {
      product += value * theirs.detail[at];
      energy += Math.abs(value * theirs.detail[at]);
    });
    if (Math.abs(product) > 0.25 * energy) this.sign = Math.sign(product) * partner.polarity;
  }

  #vessels({ image, corner, size }) {
    const { width, height } = image;
    const [context, under] = [newCanvas(width, height), newCanvas(width, height)];
    context.filter = `blur(${((Math.max(...this.size) / 1800) * width) / size[0]}px)`;
    context.drawImage(image, 0, 0);
    under.scale(width / size[0], height / size[1]);
    under.drawImage(this.plate.levels, -corner[0], -corner[1], ...this.size);
    const pixels = context.getImageData(0, 0, width, height);
    const [data, levels] = [pixels.data, under.getImageData(0, 0, width, height).data];
    const gain = this.polarity * 38 * 40 ** 2;
    for (let at = 0; at < data.length; at += 4) {
      const value = 48 + (gain * (data[at + 1] - levels[at])) / levels[at + 1] ** 2;
      data[at] = data[at + 1] = data[at + 2] = (value * levels[at + 2]) / 255;
      data[at + 3] = 255;
    }
    context.putImageData(pixels, 0, 0);
    return context.canvas;
  }

  paint(context, pane, vessels = false) {
    const sharp = this.patchUrl && pane.scale * devicePixelRatio * this.size[0] > this.preview.image.width;
    const reduced = this.preview.image.width < this.size[0];
    if (sharp && reduced) this.#askForPatch(pane);
    const patch = sharp && this.patches.get(pane)?.tile;
    for (const tile of patch ? [this.preview, patch] : [this.preview]) {
      cover(context, vessels ? (tile.vessels ??= this.#vessels(tile)) : tile.image, tile.size, tile.corner);
    }
  }

  #askForPatch(pane) {
    const [left, top, width, height] = pane.box;
    const corner = [left, top].map((at, axis) => clamp(Math.floor(at), 0, this.size[axis] - 1));
    const size = [left + width, top + height].map(
      (end, axis) => clamp(Math.ceil(end) + 1, corner[axis] + 1, this.size[axis]) - corner[axis],
    );
    const url = `${this.patchUrl}&box=${[...corner, ...size]}`;
    const patch = this.patches.get(pane) ?? {};
    if (url === patch.url) return;
    this.patches.set(pane, Object.assign(patch, { url }));
    clearTimeout(patch.timer);
    patch.timer = setTimeout(async () => {
      const image = await loadImage(url).catch(() => null); // The preview stays if this fails.
      if (!image || url !== patch.url) return;
      patch.tile = { image, corner, size };
      pane.draw();
    }, PATCH_DELAY_MS);
  }
}

/** Decode a scene's layers, reusing those among the `known` pictures. */
async function loadScene(scene, known = []) {
  const pictures = await Promise.all(
    scene.layers.map(
      async (layer) =>
        known.find(({ src, patchUrl }) => src === layer.src && patchUrl === layer.patchUrl) ??
        new Picture(layer, await loadImage(layer.src)),
    ),
  );
  return { ...scene, pictures };
}
