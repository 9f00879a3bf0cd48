// From a run's pictures to the lines that made them.
import assert from "node:assert/strict";
import { test } from "node:test";
import { open } from "./support/suite.js";

/** Clicks the middle of a cell of a buffer's picture, and gives the reading that appears. */
async function choose(figure, row, column) {
  const canvas = figure.locator("canvas");
  await canvas.scrollIntoViewIfNeeded();
  const { width, height } = await canvas.boundingBox();
  const [columns, rows] = await canvas.evaluate((element) => [element.width, element.height]);
  await canvas.click({ position: { x: ((column + 0.5) * width) / columns, y: ((row + 0.5) * height) / rows } });
  return figure.locator(".reading");
}

const colourAt = (figure, row, column) =>
  figure.locator("canvas").evaluate((canvas, [x, y]) => [...canvas.getContext("2d").getImageData(x, y, 1, 1).data], [column, row]);

async function litText(ui) {
  return (await ui.litLines("source")).join("\n");
}

function npy(values) {
  const header = `{'descr': '<f4', 'fortran_order': False, 'shape': (${values.length},), }\n`;
  const start = Buffer.from(`\x93NUMPY\x01\x00${String.fromCharCode(header.length)}\x00${header}`, "latin1");
  return Buffer.concat([start, Buffer.from(new Float32Array(values).buffer)]);
}

test("a run's data", async (t) => {
  const ui = await open(t);
  const out = ui.page.getByRole("figure", { name: "out : f32" });

  await t.test("a NaN leads to the line that made it, and to its tile", async () => {
    await ui.goTo("#example=nan.py");
    await ui.show("Run");
    await ui.run();
    await out.getByRole("button", { name: "32 NaN" }).waitFor();
    assert.deepEqual(await colourAt(out, 0, 5), [0xff, 0x3c, 0xc8, 0xff]);
    assert.equal(await ui.page.getByRole("figure", { name: "x : f32" }).count(), 0);

    const reading = await choose(out, 0, 5);
    await reading.getByText("out[0, 5] = NaN").waitFor();
    await reading.locator("p", { hasText: "(-inf) - (-inf)" }).getByRole("button").click();
    assert.match(await litText(ui), /weights = tl\.exp/);

    await choose(out, 3, 1);
    await reading.getByText("program (3, 0, 0) wrote it").waitFor();
    await reading.getByRole("button", { name: "Show its tile" }).click();
    const footprint = ui.page.getByRole("figure", { name: "out, by the program" });
    await (await choose(footprint, 6, 0)).getByText("program (6, 0, 0) touches it").waitFor();
    assert.equal(await ui.page.getByLabel("Program x").inputValue(), "3");
  });

  await t.test("a race leads to both its lines", async () => {
    await ui.goTo("#example=race.py");
    await ui.show("Run");
    await ui.run();
    await out.getByRole("button", { name: "32 raced for" }).waitFor();
    const reading = await choose(out, 0, 7);
    await reading.locator("p", { hasText: "program (1, 0, 0) reads index 0" }).getByRole("button").click();
    assert.match(await litText(ui), /so_far = tl\.load/);
    await reading.locator("p", { hasText: "program (0, 0, 0) writes it" }).getByRole("button").click();
    assert.match(await litText(ui), /tl\.store/);
  });

  await t.test("a line's value shows its masked lanes, and a dropped reference its differences", async () => {
    await ui.goTo("#example=masked-lanes.py");
    const files = { "x.npy": npy(Array(96).fill(-3)), "out.expected.npy": npy([0]) };
    for (const [name, bytes] of Object.entries(files)) {
      const dataTransfer = await ui.page.evaluateHandle(([name, bytes]) => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([new Uint8Array(bytes)], name));
        return transfer;
      }, [name, [...bytes]]);
      await ui.page.dispatchEvent("body", "drop", { dataTransfer });
      await ui.page.getByLabel(`Use of ${name.replace(".npy", "")}`).waitFor();
    }
    assert.match(await ui.run(), /first out\[0\], which is 3\.0 and not 0\.0/);
    await out.getByRole("button", { name: "1 not as the reference" }).waitFor();

    const line = (await ui.source()).split("\n").findIndex((text) => text.includes("centred = ")) + 1;
    await ui.page.getByLabel("Line", { exact: true }).fill(String(line));
    await ui.page.locator("#values").getByRole("button", { name: "32 masked" }).click();
    await ui.page.locator("#values").getByText("value[96] = 3.0").waitFor();
  });
});
