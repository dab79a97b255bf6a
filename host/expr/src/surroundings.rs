//! All that a row can depend on beside its input: the clock, the machine's time zone, and chance.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use mqflow_types::SessionZone;

/// Spreads a count over all bits, as near seeds give near first numbers.
const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;

static FIXED_TIME: OnceLock<i64> = OnceLock::new();

/// For the rest of the process the clock stands at this time, the machine is in UTC, and seeds
/// come in one order. Must come before planning, and only the first call counts.
pub fn fix(now_millis: i64) {
    FIXED_TIME.get_or_init(|| now_millis);
}

/// Since 1970.
pub fn now_millis() -> i64 {
    let real = || SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64;
    FIXED_TIME.get().copied().unwrap_or_else(real)
}

pub fn machine_zone() -> SessionZone {
    FIXED_TIME.get().map_or_else(SessionZone::system, |_| SessionZone::UTC)
}

/// The next seed, if chance is fixed.
pub fn fixed_seed() -> Option<u64> {
    static COUNT: AtomicU64 = AtomicU64::new(1);
    FIXED_TIME.get().map(|_| COUNT.fetch_add(1, Ordering::Relaxed).wrapping_mul(GOLDEN_RATIO))
}
