// What is drawn over the images. Each mark has `paint(context, pane)` and a `legend` of
// [swatch, text] rows. Orange against blue stays apart in all common colour blindness.

const ORANGE = "#ff8000";
const BLUE = "#007fff"; // The two add up to white.
const SKY = "#56c8ff";
const YELLOW = "#ffe14d";
const HATCH = "repeating-linear-gradient(135deg, #ddd 0 1.5px, #333 1.5px 4px)";

/** A canvas over the whole frame, with `colourAt(x, y, at)` only where both pictures have a field. */
function inOverlap([first, second], colourAt) {
  const { width, height, field } = first.plate;
  return canvasOf(width, height, (at) =>
    field[at] && second.plate.field[at]
      ? colourAt(((at % width) + 0.5) / width, (Math.floor(at / width) + 0.5) / height, at)
      : [0, 0, 0, 0],
  );
}

function strokeWithHalo(context, pane, path, colour, weight = 1) {
  for (const [style, width] of [["#000b", 3.6], [colour, 1.7]]) {
    Object.assign(context, { strokeStyle: style, lineWidth: (weight * width) / pane.scale, lineCap: "round" });
    context.stroke(path);
  }
}

function evidenceMark(pictures, { points, agrees, block_px: block }) {
  const [{ size, plate }] = pictures;
  const covered = newCanvas(plate.width, plate.height);
  covered.scale(plate.width / size[0], plate.height / size[1]);
  const [dots, crosses, arm] = [new Path2D(), new Path2D(), block / 9];
  points.forEach(([x, y], index) => {
    covered.fillRect(x - 0.75 * block, y - 0.75 * block, 1.5 * block, 1.5 * block);
    if (agrees[index]) {
      dots.moveTo(x + arm, y);
      dots.arc(x, y, arm, 0, 2 * Math.PI);
    } else {
      for (const turn of [arm, -arm]) {
        crosses.moveTo(x - arm, y - turn);
        crosses.lineTo(x + arm, y + turn);
      }
    }
  });
  const { data } = covered.getImageData(0, 0, plate.width, plate.height);
  const missing = inOverlap(pictures, (x, y, at) => {
    if (data[4 * at + 3] > 127) return [0, 0, 0, 0];
    return ((at % plate.width) + Math.floor(at / plate.width)) % 6 ? [0, 0, 0, 90] : [255, 255, 255, 130];
  });
  const count = agrees.filter(Boolean).length;
  return {
    legend: [
      [SKY, `○ the images agree (${count})`],
      [YELLOW, `× no match found (${agrees.length - count})`],
      [HATCH, "no evidence"],
    ],
    paint(context, pane) {
      cover(context, missing, size);
      const weight = clamp((block * pane.scale) / 20, 0.7, 1);
      strokeWithHalo(context, pane, dots, SKY, weight);
      strokeWithHalo(context, pane, crosses, YELLOW, weight);
    },
  };
}

/** The change of area in percent, at a place given as shares of the frame's width and height. */
function areaAt({ cells: [columns, rows], percent }, x, y) {
  const [u, v] = [clamp(x * columns - 0.5, 0, columns - 1), clamp(y * rows - 0.5, 0, rows - 1)];
  const mix = (at, valueAt) => valueAt(Math.floor(at)) * (1 - (at % 1)) + valueAt(Math.ceil(at)) * (at % 1);
  return mix(v, (row) => mix(u, (column) => percent[row * columns + column]));
}

function signed(percent) {
  return `${percent < 0 ? "−" : "+"}${Math.abs(percent).toFixed(1)}%`;
}

function areaMark(pictures, area) {
  let [low, high] = [0, 0];
  inOverlap(pictures, (x, y) => {
    const percent = areaAt(area, x, y);
    [low, high] = [Math.min(low, percent), Math.max(high, percent)];
    return [];
  });
  const reach = Math.max(5, high, -low);
  const map = inOverlap(pictures, (x, y) => {
    const share = areaAt(area, x, y) / reach;
    const end = share > 0 ? [255, 128, 0] : [0, 127, 255];
    return [...end.map((value) => 235 + (value - 235) * Math.abs(share)), 175];
  });
  return {
    legend: [
      [ORANGE, `enlarged, up to ${signed(high)}`],
      ["#ebebeb", `median area scale, ×${area.median.toPrecision(3)}`],
      [BLUE, `shrunk, down to ${signed(low)}`],
    ],
    paint: (context) => cover(context, map, pictures[0].size),
  };
}

function outlineMark(pictures) {
  const drawn = pictures
    .map(({ name, outlines }, index) => {
      const path = new Path2D(outlines.map((line) => `M${line.join(" ")}l0.01 0Z`).join(""));
      return { name, path, colour: [YELLOW, SKY][index], count: outlines.length };
    })
    .filter(({ count }) => count);
  return {
    legend: drawn.map(({ colour, name }) => [colour, `outline in ${name}`]),
    paint(context, pane) {
      // The first is the wider, so that it still shows where the two coincide.
      drawn.forEach(({ path, colour }, index) => strokeWithHalo(context, pane, path, colour, index ? 0.6 : 1.8));
    },
  };
}

const MARKS = { area: areaMark, evidence: evidenceMark, outlines: outlineMark };
