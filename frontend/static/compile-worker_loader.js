importScripts("./compile-worker.js");
// The page hears of a worker's errors, but not of its rejected promises.
wasm_bindgen("./compile-worker_bg.wasm").catch((error) => reportError(error));
