// WAV encoding of captured audio.

const HEADER_BYTES = 44;
const SAMPLE_BYTES = 2;

/** Encode `blocks`, each `[left, right]`, as 16-bit PCM. Equal channels are written once, to halve the upload. */
export function encodeWav(blocks, sampleRateHz) {
  const isMono = blocks.every(([left, right]) => left.every((sample, index) => sample === right[index]));
  const channelCount = isMono ? 1 : 2;
  const frameBytes = channelCount * SAMPLE_BYTES;
  const dataBytes = blocks.reduce((total, [left]) => total + left.length * frameBytes, 0);
  const view = new DataView(new ArrayBuffer(HEADER_BYTES + dataBytes));
  const writeText = (offset, text) => new Uint8Array(view.buffer, offset).set(new TextEncoder().encode(text));
  writeText(0, "RIFF");
  view.setUint32(4, view.byteLength - 8, true);
  writeText(8, "WAVEfmt ");
  view.setUint32(16, 16, true); // size of the format chunk
  view.setUint16(20, 1, true); // integer PCM
  view.setUint16(22, channelCount, true);
  view.setUint32(24, sampleRateHz, true);
  view.setUint32(28, sampleRateHz * frameBytes, true);
  view.setUint16(32, frameBytes, true);
  view.setUint16(34, 8 * SAMPLE_BYTES, true);
  writeText(36, "data");
  view.setUint32(40, dataBytes, true);
  let offset = HEADER_BYTES;
  for (const block of blocks) {
    for (let index = 0; index < block[0].length; index++) {
      for (let channel = 0; channel < channelCount; channel++, offset += SAMPLE_BYTES) {
        view.setInt16(offset, Math.max(-32768, Math.min(32767, Math.round(block[channel][index] * 32768))), true);
      }
    }
  }
  return new Blob([view], { type: "audio/wav" });
}
