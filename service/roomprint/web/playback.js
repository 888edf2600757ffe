// Audio that the service returns: a voice in the open room, and separated talkers.

import { buildFileName } from "./downloads.js";
import { fetchBody } from "./http.js";
import { cancelTask, createTask, runTask, state, updateState } from "./state.js";

const RENDERING_TIMEOUT_MS = 120_000;

const createTrack = (title, audio, fileName) => ({ title, fileName, url: URL.createObjectURL(audio) });

export function releaseTracks(tracks) {
  for (const { url } of tracks) URL.revokeObjectURL(url);
}

export function pauseOtherPlayers(activePlayer) {
  for (const player of document.querySelectorAll("audio")) if (player !== activePlayer) player.pause();
}

/** Play the bundled voice through the open room, with the treatment `option` if there is one. */
export function auralizeRoom(roomTitle, option) {
  const { openRoom } = state.session;
  const title = option ? "After treatment" : "As it is";
  return runTask(openRoom.auralization, async (signal) => {
    const file = await fetchBody("static/voice.opus", { accept: "*/*", signal });
    const form = { file, room_id: openRoom.id, treatment: option?.material, format: "binaural" };
    const options = { form, accept: "audio/wav", signal, processingTimeoutMs: RENDERING_TIMEOUT_MS };
    const track = createTrack(title, await fetchBody("auralize", options), buildFileName([roomTitle, title], "wav"));
    releaseTracks(openRoom.tracks.filter((other) => other.title === title));
    updateState(openRoom, { tracks: [...openRoom.tracks.filter((other) => other.title !== title), track] });
    return track;
  });
}

export function clearSeparation() {
  const { separation } = state.session;
  cancelTask(separation.task);
  releaseTracks(separation.task.value?.tracks ?? []);
  updateState(separation, { task: createTask(), playheadS: null });
}

/** Separate `file` with the current options, in place of any previous or running separation. */
export function separateFile(file) {
  const { separation } = state.session;
  clearSeparation();
  updateState(separation, { file });
  const { task, output, sourceCount } = separation;
  const baseName = file.name.replace(/\.[^.]+$/, "");
  return runTask(task, async (signal) => {
    const archive = await fetchBody("separate", {
      form: { file, output, sources: sourceCount, diagnostics: true },
      accept: "application/zip",
      signal,
      processingTimeoutMs: Infinity, // an hour of audio takes minutes, and the user can cancel
      onProgress: (progress) => updateState(task, { progress }),
    });
    const { entries } = await (await import("./vendor/unzipit/unzipit.module.js")).unzip(archive);
    const report = await entries["report.json"].json();
    const titles = report.sources.map((_, index) => [`source-${index + 1}.wav`, `Talker ${index + 1}`]);
    if (entries["residual.wav"]) titles.push(["residual.wav", "Noise and reverberation"]);
    const audio = await Promise.all(titles.map(([name]) => entries[name].blob("audio/wav")));
    signal.throwIfAborted();
    const tracks = titles.map(([, title], index) =>
      createTrack(title, audio[index], buildFileName([baseName, title], "wav")),
    );
    return { report, tracks, archive, archiveName: buildFileName([baseName, "talkers"], "zip") };
  });
}
