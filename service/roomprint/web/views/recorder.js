// The controls that record in the open room, or add files to it.

import { RECORDING_NAMES, discardCapture, fetchSweep, isCaptureSupported, startCapture, stopCapture } from "../capture.js";
import { saveBlob } from "../downloads.js";
import { addFiles } from "../rooms.js";
import { setPreferences } from "../session.js";
import { runTask, state, updateState } from "../state.js";
import { live } from "../vendor/lit-html/directives/live.js";
import { html, nothing } from "../vendor/lit-html/lit-html.js";
import {
  renderButton,
  renderCard,
  renderCheckbox,
  renderFilePicker,
  renderRadioGroup,
  renderTaskError,
} from "./common.js";
import { renderOperations } from "./outbox.js";

const METER_FLOOR_DBFS = -70;
const INSTRUCTIONS = {
  speech: "Talk for ten seconds, two or three steps from the device. Move and repeat: five positions are enough.",
  impulse: "Clap hard about five times, two seconds apart and a few steps from the device. Or pop a balloon.",
  sweep: "The most accurate signal, and a loud one. Play it through a loudspeaker a few steps from the device.",
};
const PROMPTS = { speech: "Talk now, with pauses.", impulse: "Clap now.", sweep: "Keep quiet during the sweep." };
const POSITION_SUGGESTIONS = ["Front", "Middle", "Back", "Left", "Right", "Window", "Door"];

function selectKind(kind) {
  setPreferences({ kind });
  if (kind === "sweep") fetchSweep().catch(() => {}); // a prefetch: startCapture reports a failure
}

function renderCapture({ kind, playsSweep, durationS, elapsedS, peakDbfs = -Infinity, isClipped }) {
  const prompt = kind === "sweep" && !playsSweep ? "Start the sweep on the other device now." : PROMPTS[kind];
  return html`<div class="capture">
    <p class="prompt" role="status">${durationS ? prompt : "Starting the microphone…"}</p>
    <span class="countdown" role="timer">${durationS ? `${Math.ceil(durationS - elapsedS)} s` : ""}</span>
    <meter aria-label="Level" min=${METER_FLOOR_DBFS} max="0" high="-3" optimum="-20"
      value=${Math.max(peakDbfs, METER_FLOOR_DBFS)}></meter>
    ${isClipped ? html`<p class="message warning">The signal clipped. Move away from the microphone.</p>` : nothing}
  </div>`;
}

function renderProcessing({ enabled, unreported }) {
  const listFormat = new Intl.ListFormat("en");
  const warning = enabled.length
    ? `This browser kept ${listFormat.format(enabled)} on, which makes the result less accurate.`
    : unreported.length && `This browser does not report whether ${listFormat.format(unreported)} stayed off.`;
  return warning
    ? html`<p class="message warning">${warning} A file from a recorder app without processing avoids that.</p>`
    : html`<p class="footnote">The browser reports that its audio processing is off.</p>`;
}

function renderSweepOptions({ sweepDownload }) {
  const saveSweep = () => runTask(sweepDownload, async (signal) => saveBlob(await fetchSweep(signal), "roomprint-sweep.wav"));
  const { playsSweep } = state.preferences;
  return html`${renderCheckbox("This device plays the sweep", playsSweep, (isChecked) => setPreferences({ playsSweep: isChecked }))}
  ${playsSweep ? nothing : renderButton("Save the sweep for another device", saveSweep)} ${renderTaskError(sweepDownload)}`;
}

const renderMessage = ({ description, isDuplicate }) =>
  isDuplicate
    ? html`<p class="message warning">${description} is already in this room, and counts once.</p>`
    : html`<p class="message success">Added: ${description}</p>`;

export function renderRecorder(room, openRoom) {
  const capture = state.capture?.room.id === room.id ? state.capture : null;
  const { kind } = state.preferences;
  const processing = capture?.processing ?? openRoom.processing;
  const recordButton = capture
    ? renderButton("Stop", stopCapture, { style: "danger-filled" })
    : renderButton("Record", () => startCapture(room, openRoom), { style: "primary" });
  const canRecord = isCaptureSupported() && (capture || !state.capture);
  const content = html`${renderRadioGroup("Signal", Object.entries(RECORDING_NAMES), kind, selectKind, Boolean(capture))}
    ${capture
      ? renderCapture(capture)
      : html`<p class="muted">${INSTRUCTIONS[kind]}</p>
          ${kind === "sweep" ? renderSweepOptions(openRoom) : nothing}
          <label>
            Position
            <input list="positions" maxlength="200" autocomplete="off" placeholder="Back row" .value=${live(openRoom.label)}
              @input=${({ target }) => updateState(openRoom, { label: target.value })} />
          </label>
          <datalist id="positions">${POSITION_SUGGESTIONS.map((text) => html`<option value=${text}></option>`)}</datalist>`}
    <div class="actions stretched">
      ${canRecord ? recordButton : nothing}
      ${capture
        ? renderButton("Cancel", discardCapture)
        : renderFilePicker("Add files", (files) => addFiles(room, files), { isMultiple: true })}
    </div>
    ${isCaptureSupported()
      ? nothing
      : html`<p class="message warning">
          Browsers record only over HTTPS or on localhost. Start the service with <code>roomprint serve --lan</code>, or
          add a file from a recorder app.
        </p>`}
    ${renderTaskError({ error: openRoom.captureError })} ${processing ? renderProcessing(processing) : nothing}
    ${renderOperations(room.id)}
    <div class="messages" role="status">${openRoom.messages.map(renderMessage)}</div>`;
  return renderCard("recorder", "Record", content);
}
