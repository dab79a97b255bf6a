//! Parts that several operators are built of.

mod by_key;
mod calls;
mod halves;
mod held;
mod joined;
mod key_columns;
mod matcher;
mod order;
mod output;
mod padding;
mod timeline;
mod weight;

pub use self::by_key::ByKey;
pub use self::calls::{Calls, Totals};
pub use self::halves::starts_update;
pub use self::held::Held;
pub use self::joined::{Joined, is_outer, sides};
pub use self::key_columns::KeyColumns;
pub use self::matcher::Matcher;
pub use self::order::{compare, compare_at, compare_by, compare_packed};
pub use self::output::{Output, is_full};
pub use self::padding::take_or_null;
pub use self::timeline::Timeline;
pub use self::weight::weight;

/// Rows in a slice of an operator's output. It refuses nothing.
pub const SLICE_ROWS: usize = 8192;
