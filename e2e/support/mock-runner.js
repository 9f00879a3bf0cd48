// A runner with an imaginary GPU, for what the page does with timings. A job takes 400 µs divided by its warps.
import { EventEmitter, once } from "node:events";
import { json } from "node:stream/consumers";
import { listen } from "./servers.js";

export async function mockRunner({ name, target }) {
  const device = { id: "cuda:0", kind: "cuda", name, target, multiprocessors: 100, max_clock_mhz: 1000, peak_bandwidth_gbps: 2000 };
  const limits = { body_bytes: 1e6, memory_bytes: 1e9, programs: 1e6, time_ms: 1e4, queue: 4 };
  // `failures` has, for each method, the statuses to answer with first. While it is `down`, every answer is a 502.
  const runner = { token: "mock-token-0123456789", jobs: [], cancelled: [], hold: false, failures: {}, down: false };
  const events = new EventEmitter();
  runner.nextCancel = async () => (await once(events, "cancel"))[0];

  function report(job) {
    const median = 400 / (job.options.num_warps ?? 4);
    const samples = Array.from({ length: 200 }, (_, i) => median * (1 + 0.004 * (Math.sin(i * 1.7) + Math.sin(i * i))));
    const timing = { median_us: median, q1_us: median * 0.997, q3_us: median * 1.003, sample_count: samples.length,
      noise: 0.001, settled: true, clock_mhz: 1000, restored: [], samples_us: samples };
    // Each program writes one block, so that a grid which does not follow the block size shows.
    const changed = job.launch.grid[0] * (job.kernel.python?.specialization.constants?.BLOCK ?? 1024);
    const stretches = Buffer.from(new Float64Array(10).fill(changed).buffer).toString("base64");
    const digest = job.digest ? { rounding: { relative: 0 }, stretches } : undefined;
    const buffers = job.kernel.python ? [{ name: "out", dtype: "f16", len: 1, changed, nans: 0, infinities: 0, first: [], digest }] : [];
    return { device, target, buffers, timing, work: { flops: 1e9, bytes: 1e8 } };
  }

  async function answer(request) {
    const id = request.url.match(/jobs\/(\d+)/)?.[1];
    if (request.url.endsWith("/runner")) return { version: "0", devices: [device], no_gpu: null, limits };
    if (request.method === "POST") return { id: String(runner.jobs.push(await json(request)) - 1), state: "queued", reason: "behind 1 job" };
    if (request.method === "DELETE") {
      runner.cancelled.push(id);
      events.emit("cancel", id);
      return { id, state: "failed", error: { kind: "cancelled", message: "cancelled" } };
    }
    return runner.hold ? new Promise(() => {}) : { id, state: "done", report: report(runner.jobs[id]) };
  }

  const server = await listen(async (request, response) => {
    response.setHeader("access-control-allow-origin", "*");
    response.setHeader("access-control-allow-headers", "authorization, content-type");
    response.setHeader("access-control-allow-methods", "*");
    if (request.method === "OPTIONS") return response.end();
    const failure = runner.down ? 502 : runner.failures[request.method]?.shift();
    if (failure) return response.writeHead(failure).end();
    if (request.headers.authorization !== `Bearer ${runner.token}`) return response.writeHead(401).end();
    response.end(JSON.stringify(await answer(request)));
  });
  return Object.assign(runner, server);
}
