importScripts("./run-worker.js");
// The page hears of a worker's errors, but not of its rejected promises.
wasm_bindgen("./run-worker_bg.wasm").catch((error) => reportError(error));
