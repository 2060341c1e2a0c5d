//! Which requests fetch some ranges of a remote file.

use std::ops::Range;

/// A gap below this is fetched too: that takes less time than another request.
const SMALL_GAP: u64 = 1 << 20;
/// Beyond this many, the smallest gaps are fetched as well, so that requests do not grow with rows.
const MAX_REQUESTS: usize = 4;
/// A gap above this is never fetched, so that memory does not grow with a file of large blobs.
const LARGE_GAP: u64 = 8 << 20;

/// Ascending spans, one of which holds each of `ranges`.
pub(crate) fn spans(ranges: &[Range<u64>]) -> Vec<Range<u64>> {
    let mut sorted = ranges.to_vec();
    sorted.sort_by_key(|range| range.start);
    let spans = joined(sorted, SMALL_GAP);
    let mut gaps = Vec::from_iter(spans.windows(2).map(|pair| pair[1].start - pair[0].end));
    gaps.sort_unstable();
    match gaps.len().checked_sub(MAX_REQUESTS) {
        Some(widest_to_close) => joined(spans, gaps[widest_to_close].min(LARGE_GAP)),
        None => spans,
    }
}

fn joined(mut sorted: Vec<Range<u64>>, gap: u64) -> Vec<Range<u64>> {
    sorted.dedup_by(|next, span| {
        let is_near = next.start <= span.end.saturating_add(gap);
        span.end = if is_near { span.end.max(next.end) } else { span.end };
        is_near
    });
    sorted
}
