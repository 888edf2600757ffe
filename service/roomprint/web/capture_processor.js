// An AudioWorklet that posts its input to the page, in blocks of one Float32Array per channel.

registerProcessor(
  "capture",
  class extends AudioWorkletProcessor {
    process([channels]) {
      if (channels.length) this.port.postMessage(channels);
      return true;
    }
  },
);
