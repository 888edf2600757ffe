// Records PCM from the microphone, plays the sweep, and queues the result for the room that started it.

import { fetchBody } from "./http.js";
import { computeKeyFingerprint, enqueueAudio } from "./outbox.js";
import { pauseOtherPlayers } from "./playback.js";
import { state, updateState } from "./state.js";
import * as audioStore from "./vendor/idb-keyval/index.js";
import { encodeWav } from "./wav.js";

const RECORDING_DURATION_S = 10;
const SWEEP_LEAD_IN_S = 0.5;
const SWEEP_TAIL_S = 1; // the file ends in silence for the decay, and this covers the playback latency
const MANUAL_SWEEP_MARGIN_S = 10; // time to start the sweep on another device
const METER_INTERVAL_S = 0.08;
const STALL_TIMEOUT_MS = 5000;
const CLIPPING_LEVEL = 0.99;

// Voice processing removes the reverberation that is to be measured.
const PROCESSING_NAMES = {
  echoCancellation: "echo cancellation",
  noiseSuppression: "noise suppression",
  autoGainControl: "gain control",
  voiceIsolation: "voice isolation",
};
export const RECORDING_NAMES = { speech: "Speech", impulse: "Claps", sweep: "Sweep" };

/** The test signal as a WAV Blob. The last copy is kept for rooms where the service cannot be reached. */
export async function fetchSweep(signal) {
  try {
    const sweep = await fetchBody("sweep", { query: { sample_rate_hz: 48_000 }, accept: "audio/wav", signal });
    await audioStore.set("sweep", sweep).catch(() => {}); // without IndexedDB it is fetched each time
    return sweep;
  } catch (error) {
    const cachedSweep = error.isTransient && (await audioStore.get("sweep"));
    if (!cachedSweep) throw error;
    return cachedSweep;
  }
}

async function openMicrophone() {
  const constraints = Object.fromEntries(Object.keys(PROCESSING_NAMES).map((name) => [name, false]));
  try {
    return await navigator.mediaDevices.getUserMedia({ audio: { ...constraints, channelCount: { ideal: 2 } } });
  } catch (error) {
    throw new Error(`The microphone cannot be used (${error.message}). Allow it in the browser, or add a file.`);
  }
}

/** Names of the processing that the browser reports as enabled, and of that which it does not report. */
function readProcessingSettings(track) {
  const settings = track.getSettings();
  const listNames = (predicate) =>
    Object.keys(PROCESSING_NAMES)
      .filter(predicate)
      .map((name) => PROCESSING_NAMES[name]);
  return {
    enabled: listNames((name) => settings[name]),
    unreported: listNames((name) => settings[name] === undefined && name !== "voiceIsolation"),
  };
}

/** Collect blocks until `capture.durationS` is reached, the capture is stopped, or the microphone stalls. */
function collectBlocks(capture, node, stopSignal) {
  return new Promise((resolve, reject) => {
    const blocks = [];
    let [frameCount, peak, stallTimer] = [0, 0, null];
    const restartStallTimer = () => {
      clearTimeout(stallTimer);
      stallTimer = setTimeout(() => {
        if (blocks.length) resolve(blocks);
        else reject(new Error("The microphone delivers no audio. Close other apps that use it."));
      }, STALL_TIMEOUT_MS);
    };
    restartStallTimer();
    stopSignal.addEventListener("abort", () => resolve(blocks));
    node.port.onmessage = ({ data: block }) => {
      blocks.push(block);
      frameCount += block[0].length;
      for (const channel of block) for (const sample of channel) peak = Math.max(peak, Math.abs(sample));
      const elapsedS = frameCount / node.context.sampleRate;
      if (elapsedS >= capture.durationS) return resolve(blocks);
      if (elapsedS - capture.elapsedS < METER_INTERVAL_S) return;
      const isClipped = capture.isClipped || peak >= CLIPPING_LEVEL;
      updateState(capture, { elapsedS, isClipped, peakDbfs: 20 * Math.log10(peak) });
      peak = 0;
      restartStallTimer();
    };
  }).finally(() => node.port.close());
}

async function recordAudio(capture, context) {
  const { kind, playsSweep } = capture;
  const stopSignal = capture.controller.signal;
  const sweep = kind === "sweep" && (await context.decodeAudioData(await (await fetchSweep(stopSignal)).arrayBuffer()));
  await context.audioWorklet.addModule(new URL("capture_processor.js", import.meta.url));
  const stream = await openMicrophone();
  try {
    stopSignal.throwIfAborted();
    const processing = readProcessingSettings(stream.getAudioTracks()[0]);
    updateState(capture, { processing });
    if (kind !== "speech" && processing.enabled.length) {
      throw new Error(
        `This browser keeps ${processing.enabled.join(" and ")} on, which distorts the decay of claps and sweeps. ` +
          "Record speech, or record with another app and add the file.",
      );
    }
    const node = new AudioWorkletNode(context, "capture", { channelCount: 2, channelCountMode: "explicit" });
    capture.sourceNode = context.createMediaStreamSource(stream); // referenced, or it may be garbage collected
    capture.sourceNode.connect(node).connect(context.destination); // the node's output is silent
    let durationS = RECORDING_DURATION_S;
    if (sweep) durationS = sweep.duration + SWEEP_TAIL_S + (playsSweep ? SWEEP_LEAD_IN_S : MANUAL_SWEEP_MARGIN_S);
    if (sweep && playsSweep) {
      const player = new AudioBufferSourceNode(context, { buffer: sweep });
      player.connect(context.destination);
      player.start(context.currentTime + SWEEP_LEAD_IN_S);
    }
    context.resume(); // opening the microphone can interrupt it
    updateState(capture, { durationS });
    return encodeWav(await collectBlocks(capture, node, stopSignal), context.sampleRate);
  } finally {
    for (const track of stream.getTracks()) track.stop();
  }
}

export const isCaptureSupported = () => Boolean(navigator.mediaDevices && window.AudioWorkletNode);

/** Record the preferred kind of signal for `room`, whose view state is `openRoom`. */
export async function startCapture(room, openRoom) {
  if (state.capture) return;
  const { kind, playsSweep } = state.preferences;
  const keyFingerprint = computeKeyFingerprint();
  const fields = { kind, label: openRoom.label.trim(), recorded_at: new Date().toISOString() };
  const capture = { room, kind, playsSweep, controller: new AbortController(), durationS: null, elapsedS: 0 };
  updateState(state, { capture });
  updateState(openRoom, { captureError: null, messages: [] });
  pauseOtherPlayers();
  const context = new AudioContext(); // created in the click handler, or autoplay rules keep it suspended
  try {
    const audio = await recordAudio(capture, context);
    if (capture.isDiscarded) return;
    updateState(openRoom, { label: "", processing: capture.processing });
    await enqueueAudio(room, audio, fields.label || RECORDING_NAMES[kind], fields, keyFingerprint);
  } catch (error) {
    if (!capture.controller.signal.aborted) updateState(openRoom, { captureError: error });
  } finally {
    context.close();
    if (state.capture === capture) updateState(state, { capture: null });
  }
}

/** End the recording early and keep it. */
export const stopCapture = () => state.capture?.controller.abort();

export function discardCapture() {
  if (!state.capture) return;
  state.capture.isDiscarded = true;
  stopCapture();
  updateState(state, { capture: null });
}
