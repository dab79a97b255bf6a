//! Which runs to merge, so that they stay few and a record is seldom written again.

use std::ops::Range;

use crate::StateFile;

/// A checkpoint waits for merges rather than list more runs.
pub const MOST_RUNS: usize = 64;
/// From here on, runs are merged whatever their sizes.
const CROWDED: usize = 48;
const FAN_IN: usize = 16;
/// Below this, runs count as of one size.
const TINY_BYTES: u64 = 16 << 10;
/// Below this, outdated records cost less than the merges that would drop them.
const SMALL_STATE_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub struct Run {
    bytes: u64,
    rows: u64,
}

impl Run {
    pub fn of(files: &[StateFile]) -> Self {
        let sum = |part: fn(&StateFile) -> u64| files.iter().map(part).sum();
        Self { bytes: sum(|file| file.bytes), rows: sum(|file| file.rows) }
    }
}

/// Chooses among the runs from `first_free` on. They are listed oldest first.
pub fn choose(runs: &[Run], first_free: usize) -> Option<Range<usize>> {
    if first_free == 0 && is_oldest_outgrown(runs) {
        return Some(0..runs.len());
    }
    let weights = |range: Range<usize>| runs[range].iter().map(|run| run.bytes.max(TINY_BYTES));
    let weight = |range: &Range<usize>| weights(range.clone()).sum::<u64>();
    let starts = first_free..(runs.len() + 1).saturating_sub(FAN_IN);
    let are_alike = |range: &Range<usize>| {
        weights(range.clone()).max().unwrap_or(0) * (FAN_IN as u64 / 2) <= weight(range)
    };
    starts.clone().map(|start| start..runs.len()).find(are_alike).or_else(|| {
        let lightest = starts.map(|start| start..start + FAN_IN).min_by_key(weight);
        lightest.filter(|_| runs.len() >= CROWDED)
    })
}

/// For a partition, which may be one of thousands, so that no size is too small to matter. It keeps
/// the files below twice the live keys.
pub fn is_wasteful(runs: &[Run], live_keys: u64) -> bool {
    let [oldest, newer @ ..] = runs else { return false };
    let bytes: u64 = newer.iter().map(|run| run.bytes).sum();
    let rows: u64 = runs.iter().map(|run| run.rows).sum();
    !newer.is_empty() && (2 * bytes > oldest.bytes || 2 * rows > 3 * live_keys)
}

/// Rows count too, as a deletion is small and frees much.
fn is_oldest_outgrown(runs: &[Run]) -> bool {
    let Some((oldest, newer)) = runs.split_first() else { return false };
    let bytes: u64 = newer.iter().map(|run| run.bytes).sum();
    let rows: u64 = newer.iter().map(|run| run.rows).sum();
    oldest.bytes + bytes >= SMALL_STATE_BYTES && (bytes >= oldest.bytes || rows >= oldest.rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    const STATE: u64 = 1 << 30;

    /// Each checkpoint overwrites keys at random. Gives the bytes written, and the most runs.
    fn simulate(changes: impl Iterator<Item = u64>) -> (u64, usize) {
        let run = |bytes| Run { bytes, rows: bytes / 100 };
        let (mut runs, mut written, mut most) = (vec![run(STATE)], 0, 0);
        for bytes in changes {
            runs.push(run(bytes));
            written += bytes;
            most = most.max(runs.len());
            if let Some(range) = choose(&runs, 0) {
                let misses =
                    runs[range.clone()].iter().map(|it| 1. - it.bytes as f64 / STATE as f64);
                let merged = ((1. - misses.product::<f64>()) * STATE as f64) as u64;
                runs.splice(range, [run(merged)]);
                written += merged;
            }
        }
        (written, most)
    }

    #[test]
    fn changing_a_hundredth_writes_under_three_with_the_merges() {
        let (written, _) = simulate((0..5000).map(|_| STATE / 100));
        assert!(written / 5000 < STATE * 3 / 100, "{written}");
    }

    #[test]
    fn runs_of_any_sizes_stay_few_and_are_seldom_rewritten() {
        for largest in [10, 16, 22, 28] {
            let mut random = fastrand::Rng::with_seed(1);
            let changes: Vec<u64> = (0..5000).map(|_| 1 << random.u32(10..=largest)).collect();
            let (written, most) = simulate(changes.iter().copied());
            assert!(most <= CROWDED, "{most} runs");
            assert!(written < 8 * changes.iter().sum::<u64>(), "{written} bytes");
        }
    }
}
