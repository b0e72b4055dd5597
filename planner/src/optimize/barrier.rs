//! All that may cross a barrier. Everything else waits for the card's own filter and masks.
//!
//! What crosses meets the card's masks as any plan's projection: a predicate, sort or group on a masked column
//! stays above the mask. When a barrier is sent to a source, its printer fences it by the same test.

use scrim_sql::plan::{Column, Expr, SortKey};

/// A predicate that can neither fail nor reveal the rows that it is tried on.
pub fn admits_predicate(predicate: &Expr) -> bool {
    predicate.is_leakproof()
}

/// A sort by plain columns of the card, and not by those of an enclosing query.
pub fn admits_sort(keys: &[SortKey], columns: &[(String, Column)]) -> bool {
    keys.iter().all(|key| columns.iter().any(|(_, own)| key.expr.as_column() == Some(own.id)))
}

/// A limit or offset that no row decides.
pub fn admits_limit(count: &Expr) -> bool {
    count.is_constant()
}
