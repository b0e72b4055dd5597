//! All that may cross a barrier. Everything else waits for the card's own filter and masks.
//!
//! What crosses meets the card's masks as any plan's projection: a predicate, sort or group on a masked column
//! stays above the mask. When a barrier is sent to a source, its printer fences it by the same test.

use scrim_sql::plan::{Expr, SortKey};

/// A predicate that can neither fail nor reveal the rows that it is tried on.
pub fn admits_predicate(predicate: &Expr) -> bool {
    predicate.is_leakproof()
}

/// A sort by plain columns.
pub fn admits_sort(keys: &[SortKey]) -> bool {
    keys.iter().all(|key| key.expr.as_column().is_some())
}

/// A limit or offset that no row decides.
pub fn admits_limit(count: &Expr) -> bool {
    count.is_constant()
}
