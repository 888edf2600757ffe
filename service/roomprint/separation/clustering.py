"""Groups the positions of all chunks into talkers, by direction, voice and simultaneous activity."""

from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from roomprint.acoustics.bands import SOUND_SPEED_M_S
from roomprint.array_types import Floats
from roomprint.cancellation import check_cancelled
from roomprint.separation.intervals import Flags
from roomprint.separation.localization import SpatialPeak
from roomprint.separation.scanning import Appearance, ScannedRecording
from roomprint.separation.source_counting import MAX_SOURCES

CHUNKS_PER_BATCH = 24  # clusters are merged after each batch, so that time grows linearly with the length
MIN_STRONG_GAIN = 8e-3  # relative: one position this strong makes a talker, in a recording of any length
MIN_SOLO_S = 1.0  # so does this much speech while nobody else speaks
MIN_SECOND_GAIN = 3e-3  # in one chunk. A third talker may be weaker, because they dominate more rarely
MIN_APERTURE_S = 3e-4  # assumed without `mic_spacing_m`, unless the delays show a larger one
MAX_DIRECTION_COSINE = 0.9  # assumed for the largest delay
ANECHOIC_DISTANCE_SCALE = 4  # without reflections, peaks are precise and a small distance is significant
MAX_ALIAS_DISTANCE = 0.1  # in level, between two peaks of one talker at a close microphone
MAX_EMBEDDED_S = 3.2  # of the solo speech in one chunk
ACTIVITY_QUANTILES = np.array([0.1, 0.9])  # of a position's dominance, which bound its activity
STRICTER_THRESHOLDS = (1.5, 3.0)  # merge scores that are tried if fewer talkers are found than requested


@dataclass(frozen=True, kw_only=True)
class MergeModel:
    """The terms of the score for merging two clusters. It is positive if they are probably one person.

    The values were tuned on simulated conversations of training voices.
    """

    voice_threshold: float = 0.69  # the mean cosine similarity at which the voice is no evidence
    voice_weight: float = 30
    half_reliable_s: float = 2.5  # the duration of solo speech that gets half the weight
    distance_threshold: float = 0.3  # in the cosine of the direction
    distance_weight: float = 16
    max_distance_penalty: float = 3.5
    # Distance is ignored, as after a change of seats, if the mean embeddings of this much speech have this
    # cosine similarity. Of 252 pairs of training voices, 1% exceeded 0.8 and none 0.85.
    min_identified_s: float = 2
    identity_threshold: float = 0.85
    successor_threshold: float = 0.8  # replaces it if one cluster ends before the other begins
    # Nobody changes seats at every turn, so distance counts in full between clusters that share two chunks
    # and this fraction of the smaller one's. Noise can make any two voices match.
    min_alternation_fraction: float = 0.3
    max_seat_distance: float = 0.45  # between the positions that are averaged as one seat
    min_seat_fraction: float = 0.15  # of the main seat's weight, below which a seat may be a reflection
    max_faint_distance: float = 0.15  # from a seat, within which a position near the noise floor is speech
    level_weight: float = 0.6  # per radian of level angle
    coactivity_threshold: float = 0.2
    coactivity_weight: float = 20


MERGE_MODEL = MergeModel()


@dataclass(frozen=True)
class TalkerAssignment:
    """The result of clustering.

    Attributes:
        talkers: Each talker's appearances.
        has_too_few: Whether more talkers were requested than are distinct.
        has_too_many: Whether distinct talkers were merged to keep to the requested or maximum count.
    """

    talkers: list[list[Appearance]]
    has_too_few: bool
    has_too_many: bool


def _compute_delay_relevance(peak: SpatialPeak) -> float:
    """Return 0 to 1. A much weaker channel is mostly reverberation, so its delay is arbitrary."""
    return float(np.clip(3 * np.sin(peak.level_angle) ** 2 - 1, 0, 1))


@dataclass
class _Cluster:
    """Appearances that are taken for one person, and sums over them."""

    members: list[Appearance]
    gain: float
    max_gain: float
    seats: list[Floats]  # each a weight, then the weighted sum of the coordinates. Heaviest first
    solo_s: float
    embedding: Floats  # sum weighted by `solo_s`
    first_block: int  # of its activity
    last_block: int

    def get_seat_centers(self) -> list[Floats]:
        min_weight = MERGE_MODEL.min_seat_fraction * self.seats[0][0]
        return [seat[1:] / seat[0] for seat in self.seats if seat[0] >= min_weight]

    def merge_cluster(self, other: "_Cluster", max_seat_distance: float) -> None:
        """Add `other`. Distant seats stay apart, because their mean can be another person's seat."""
        for seat in other.seats:
            distances = [np.linalg.norm(own[1:] / own[0] - seat[1:] / seat[0]) for own in self.seats]
            if min(distances) < max_seat_distance:
                self.seats[int(np.argmin(distances))] += seat
            else:
                self.seats.append(seat)
        self.seats.sort(key=lambda seat: -seat[0])
        self.members += other.members
        self.gain, self.max_gain = self.gain + other.gain, max(self.max_gain, other.max_gain)
        self.solo_s, self.embedding = self.solo_s + other.solo_s, self.embedding + other.embedding
        self.first_block = min(self.first_block, other.first_block)
        self.last_block = max(self.last_block, other.last_block)

    @property
    def is_strong(self) -> bool:
        return self.max_gain > MIN_STRONG_GAIN or self.solo_s > MIN_SOLO_S


@dataclass
class _ClusterSet:
    """Agglomerative clustering that accepts new appearances between rounds of merging."""

    aperture_s: float
    distance_scale: float
    reference_gain: float
    chunk_count: int
    clusters: list[_Cluster] = field(default_factory=list)
    # Over the pairs of members that share a chunk: the sums of their coactivity and weight, and their count.
    pair_sums: Floats = field(default_factory=lambda: np.zeros((3, 0, 0)))

    def _compute_coordinates(self, peak: SpatialPeak) -> Floats:
        direction = peak.delay_s / self.aperture_s * _compute_delay_relevance(peak)
        level = MERGE_MODEL.level_weight * peak.level_angle
        return self.distance_scale * np.array([direction, level, peak.is_inverted])

    def _build_cluster(self, appearance: Appearance) -> _Cluster:
        position, solo_s = appearance.position, min(appearance.solo_s, MAX_EMBEDDED_S)
        gain, totals = position.gain / self.reference_gain, np.cumsum(position.dominance)
        first, last = appearance.first_block + np.searchsorted(totals, totals[-1] * ACTIVITY_QUANTILES)
        seat = gain**0.25 * np.append(1, self._compute_coordinates(position.peak))
        return _Cluster([appearance], gain, gain, [seat], solo_s, solo_s * appearance.embedding, first, last)

    def _measure_distances(self) -> Floats:
        """Return the distance between the nearest seats of each pair of clusters."""
        seats = [cluster.get_seat_centers() for cluster in self.clusters]
        centers, starts = np.concatenate(seats), np.cumsum([0, *map(len, seats[:-1])])
        distances = np.linalg.norm(centers[:, None] - centers, axis=2)
        return np.minimum.reduceat(np.minimum.reduceat(distances, starts), starts, axis=1)

    def _find_aliases(self, peaks: list[SpatialPeak]) -> Flags:
        """Mark the pairs that differ only in an arbitrary delay, as one talker's at a close microphone do."""
        levels = np.array([self._compute_coordinates(peak)[1] for peak in peaks])
        lacks_delay = np.array([_compute_delay_relevance(peak) == 0 for peak in peaks])
        return lacks_delay[:, None] & lacks_delay & (abs(levels[:, None] - levels) <= MAX_ALIAS_DISTANCE)

    def add_chunk(self, chunk: list[Appearance]) -> None:
        indices = [index for index, item in enumerate(chunk) if item.position.is_reliable]
        appearances = [chunk[index] for index in indices]
        added = list(map(self._build_cluster, appearances))
        count, weights = len(added), [cluster.seats[0][0] for cluster in added]
        self.clusters += added
        self.pair_sums = np.pad(self.pair_sums, ((0, 0), (0, count), (0, count)))
        if count > 1:
            coactivity = np.array([appearance.coactivity[indices] for appearance in appearances])
            coactivity[self._find_aliases([appearance.position.peak for appearance in appearances])] = 0
            pair_weights = np.minimum.outer(weights, weights)
            self.pair_sums[:, -count:, -count:] = coactivity * pair_weights, pair_weights, pair_weights > 0

    def compute_scores(self) -> Floats:
        model, clusters = MERGE_MODEL, self.clusters
        solo_s = np.array([cluster.solo_s for cluster in clusters]) + 1e-9
        embeddings = np.array([cluster.embedding for cluster in clusters]) / solo_s[:, None]
        reliability = 1 / (1 + model.half_reliable_s * (1 / solo_s[:, None] + 1 / solo_s) / 2)
        voice = model.voice_weight * reliability * (embeddings @ embeddings.T - model.voice_threshold)
        proximity = model.distance_weight * (model.distance_threshold - self._measure_distances())
        voices = embeddings / (np.linalg.norm(embeddings, axis=1, keepdims=True) + 1e-9)
        is_identified = np.minimum.outer(solo_s, solo_s) >= model.min_identified_s
        first_blocks, last_blocks = np.array([(item.first_block, item.last_block) for item in clusters]).T
        precedes = last_blocks[:, None] < first_blocks
        threshold = np.where(precedes | precedes.T, model.successor_threshold, model.identity_threshold)
        max_penalty = np.where(is_identified & (voices @ voices.T > threshold), 0, model.max_distance_penalty)
        min_counts = model.min_alternation_fraction * np.array([len(item.members) for item in clusters])
        alternates = self.pair_sums[2] >= np.minimum.outer(min_counts, min_counts).clip(min=2)
        max_penalty[is_identified & alternates] = np.inf
        coactivity = self.pair_sums[0] / (self.pair_sums[1] + 1e-9)
        scores = voice + np.maximum(proximity, -max_penalty)
        # In a single chunk, no other evidence can outweigh simultaneous activity.
        scores -= (
            model.coactivity_weight
            * (1 + 4 * (self.chunk_count == 1))
            * np.maximum(coactivity - model.coactivity_threshold, 0)
        )
        np.fill_diagonal(scores, -np.inf)
        return scores

    def merge_best_pair(self, scores: Floats) -> None:
        first, second = sorted(map(int, np.unravel_index(scores.argmax(), scores.shape)))
        self.clusters[first].merge_cluster(self.clusters[second], MERGE_MODEL.max_seat_distance)
        self.pair_sums[:, first] += self.pair_sums[:, second]
        self.pair_sums[:, :, first] += self.pair_sums[:, :, second]
        self.keep_clusters([index for index in range(len(self.clusters)) if index != second])

    def merge_above(self, threshold: float) -> None:
        while len(self.clusters) > 1 and (scores := self.compute_scores()).max() > threshold:
            self.merge_best_pair(scores)

    def attach_faint_positions(self, chunk: list[Appearance]) -> None:
        """Give each position that was taken for noise to the talker in whose seat it is, if any."""
        for appearance in chunk:
            if appearance.position.is_reliable or appearance.is_active.all():
                continue
            coordinates = self._compute_coordinates(appearance.position.peak)
            for cluster in self.clusters:
                distances = np.linalg.norm(cluster.get_seat_centers() - coordinates, axis=1)
                if distances.min() < MERGE_MODEL.max_faint_distance:
                    cluster.members.append(appearance)
                    break

    def keep_clusters(self, indices: list[int]) -> None:
        self.clusters = [self.clusters[index] for index in indices]
        self.pair_sums = self.pair_sums[:, indices][:, :, indices]


def _estimate_aperture_s(appearances: list[Appearance], reference_gain: float) -> float:
    """Return the largest possible delay, assuming that some talker is far off the broadside."""
    positions = (appearance.position for appearance in appearances)
    delays_s = [abs(p.peak.delay_s) for p in positions if p.gain > MIN_STRONG_GAIN * reference_gain]
    return max(float(np.percentile(delays_s or [0], 90)) / MAX_DIRECTION_COSINE, MIN_APERTURE_S)


def _cluster_recording(
    recording: ScannedRecording, spacing_m: float | None, threshold: float, min_count: int
) -> _ClusterSet:
    """Merge the reliable positions while the score exceeds `threshold`, and drop insignificant clusters."""
    chunks = [chunk for chunk in recording.appearances if any(item.position.is_reliable for item in chunk)]
    gains = [max(item.position.gain for item in chunk) for chunk in chunks]
    reference_gain = float(np.percentile(gains or [1], 75))
    aperture_s = (
        spacing_m / SOUND_SPEED_M_S if spacing_m else _estimate_aperture_s([*chain(*chunks)], reference_gain)
    )
    cluster_set = _ClusterSet(
        aperture_s, ANECHOIC_DISTANCE_SCALE if recording.is_anechoic else 1, reference_gain, len(chunks)
    )
    for start in range(0, len(chunks), CHUNKS_PER_BATCH):
        check_cancelled()
        for chunk in chunks[start : start + CHUNKS_PER_BATCH]:
            cluster_set.add_chunk(chunk)
        cluster_set.merge_above(threshold)
    clusters = cluster_set.clusters
    is_strong = [cluster.is_strong for cluster in clusters]
    if len(chunks) > 1:  # in a long recording, a weak position is more often a reflection than a talker
        ranking = sorted(
            range(len(clusters)), key=lambda index: (not is_strong[index], -clusters[index].gain)
        )
        cluster_set.keep_clusters(ranking[: max(sum(is_strong), min_count)])
        for chunk in recording.appearances:
            cluster_set.attach_faint_positions(chunk)
    elif len(clusters) == 2 and min_count < 2 and min(item.gain for item in clusters) < MIN_SECOND_GAIN:
        cluster_set.keep_clusters([int(clusters[1].gain > clusters[0].gain)])
    return cluster_set


def assign_talkers(
    recording: ScannedRecording, count: int | None, spacing_m: float | None
) -> TalkerAssignment:
    """Decide which positions belong to one person.

    Args:
        recording: The result of the first pass.
        count: The number of talkers. None estimates it.
        spacing_m: The distance between the microphones, if known.

    Returns:
        Exactly `count` talkers if it is given, and otherwise 1 to `MAX_SOURCES`.
    """
    min_count, max_count = count or 1, count or MAX_SOURCES
    cluster_set = _cluster_recording(recording, spacing_m, 0, min_count)
    distinct_count = len(cluster_set.clusters)
    is_padded = sum(cluster.is_strong for cluster in cluster_set.clusters) < min(min_count, 2)
    stricter_sets = (
        _cluster_recording(recording, spacing_m, threshold, min_count) for threshold in STRICTER_THRESHOLDS
    )
    if distinct_count < min_count:
        cluster_set = next(
            (stricter for stricter in stricter_sets if len(stricter.clusters) >= min_count), cluster_set
        )
    while len(cluster_set.clusters) > max_count:
        log_gains = np.log([cluster.gain for cluster in cluster_set.clusters])
        cluster_set.merge_best_pair(cluster_set.compute_scores() - np.minimum.outer(log_gains, log_gains))
    talkers = [cluster.members for cluster in cluster_set.clusters]
    assigned = set(map(id, chain(*talkers)))
    unassigned = [item for item in chain(*recording.appearances) if id(item) not in assigned]
    unassigned.sort(key=lambda item: item.position.gain)
    while len(talkers) < min_count:
        largest = max(talkers, key=len, default=[])
        appearance = unassigned.pop() if unassigned else largest.pop()
        talkers.append([appearance._replace(is_active=np.ones_like(appearance.is_active))])
    return TalkerAssignment(
        talkers, count is not None and (distinct_count < count or is_padded), distinct_count > max_count
    )
