//! How far ahead files are decoded, given the memory that is free when their reading starts.

use roaring::RoaringBitmap;
use rowsmith_domain::types::Field;
use rowsmith_format::data::{OpenFile, PartSizes};
use rowsmith_ports::{Memory, Reservation};

use crate::Workers;

/// The most that one job decodes before it hands its batches over.
pub(crate) const STEP_BYTES: usize = 16 << 20;
/// With less memory, steps shrink to this size before there are fewer of them.
const SMALL_STEP_BYTES: usize = 4 << 20;
/// A smaller step would spend its time on the hand-over.
const LEAST_STEP_BYTES: usize = 64 << 10;
/// Besides the steps under way, a reader holds the one that it gives out, and about as much in
/// fetched pages.
const STEPS_BESIDE: usize = 2;

/// How one file is read.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Pace {
    /// How many of its parts are decoded at once.
    pub(crate) depth: usize,
    pub(crate) step_bytes: usize,
    pub(crate) parts: PartSizes,
}

/// What the reading of one file could use.
pub(crate) struct Demand {
    /// About how much the wanted part of it decodes to.
    decoded_bytes: usize,
    /// What a decoder of those columns holds, whatever their values.
    decoder_bytes: usize,
    /// Whether its parts end so soon that twice as many must be under way to keep the cores busy.
    has_small_parts: bool,
}

impl Demand {
    /// For the `rows` of `columns`, each as stored and as wanted.
    pub(crate) fn of(
        file: &OpenFile,
        columns: &[(Field, Field)],
        rows: &RoaringBitmap,
        workers: Workers,
    ) -> Self {
        let stored = Vec::from_iter(columns.iter().map(|(stored, _)| stored.clone()));
        let cost = file.cost(&stored, rows);
        let bytes = |count: u64| usize::try_from(count).unwrap_or(usize::MAX);
        Self {
            decoded_bytes: bytes(cost.decoded_bytes),
            decoder_bytes: bytes(cost.decoder_bytes),
            has_small_parts: cost.has_small_parts && workers != Workers::Inline,
        }
    }

    /// The memory for `depth` whole steps at once.
    fn bytes(&self, depth: usize) -> usize {
        let steps = ((depth + STEPS_BESIDE) * STEP_BYTES).min(self.decoded_bytes);
        steps.saturating_add(depth.saturating_mul(self.decoder_bytes))
    }

    /// The pace of up to `depth` steps at once within `bytes`.
    fn pace_within(&self, depth: usize, bytes: usize) -> Pace {
        let mut depth = depth;
        let mut step_bytes = STEP_BYTES;
        if bytes < self.bytes(depth) {
            let for_steps = bytes.saturating_sub(STEPS_BESIDE * SMALL_STEP_BYTES);
            depth = (for_steps / (SMALL_STEP_BYTES + self.decoder_bytes)).clamp(1, depth);
            // Batches of a few rows would cost more in their columns than they save.
            let least = (self.decoder_bytes / 16).clamp(LEAST_STEP_BYTES, STEP_BYTES);
            let for_rows = bytes.saturating_sub(depth * self.decoder_bytes);
            step_bytes = (for_rows / (depth + STEPS_BESIDE)).clamp(least, STEP_BYTES);
        }
        let mut parts = PartSizes::within(step_bytes as u64);
        // Twice the decoders fit only where each is small beside its step.
        if self.has_small_parts && step_bytes == STEP_BYTES && self.decoder_bytes < STEP_BYTES / 4 {
            depth *= 2;
            step_bytes /= 2;
            parts.fetched_ahead *= 2;
        }
        Pace { depth, step_bytes, parts }
    }
}

/// Reserves from `memory` for files that are read side by side, and gives each its pace. Together
/// they keep about `depth` jobs under way. If memory is short, each gives up the same share.
pub(crate) fn paces(demands: &[Demand], depth: usize, memory: &Memory) -> (Vec<Pace>, Reservation) {
    let depth = depth.div_ceil(demands.len().max(1));
    let wanted = demands.iter().map(|demand| demand.bytes(depth)).fold(0, usize::saturating_add);
    let reservation = memory.reserve_up_to(wanted);
    let pace = |demand: &Demand| {
        let share = demand.bytes(depth) as u128 * reservation.bytes() as u128;
        let bytes = usize::try_from(share / wanted.max(1) as u128).unwrap_or(usize::MAX);
        demand.pace_within(depth, bytes)
    };
    (demands.iter().map(pace).collect(), reservation)
}
