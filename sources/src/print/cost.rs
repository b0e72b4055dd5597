//! Work that a source computes exactly, but far more slowly than the gateway would.

use scrim_functions::Comparison;
use scrim_sql::plan::{Expr, Op, Rel};

use super::Printer;
use crate::table::Search;

impl Printer {
    /// Whether the source would read a table anew for each outer row of this subquery, which has just been printed.
    /// The gateway reads it once, for the keys of all those rows.
    pub(super) fn would_rescan(&mut self, subquery: &Rel) -> bool {
        let outer: Vec<_> = subquery.outer_columns().iter().map(|column| column.id).collect();
        let is_outer = |side: &Expr| side.columns().iter().any(|id| outer.contains(id));
        let mut keys = Vec::new();
        subquery.any_expr(&mut |expr| {
            if let (Op::Compare(Comparison::Eq), [a, b]) = (&expr.op, &expr.args[..])
                && is_outer(a) != is_outer(b)
            {
                keys.push(if is_outer(a) { b.clone() } else { a.clone() });
            }
            false
        });
        // A plan must not show how many rows a card hides.
        let least = if self.hides_rows { Search::ShortScan } else { Search::LongScan };
        let mut search = |key: &Expr| Some(self.operand(key, false)?.column()?.search);
        !keys.is_empty() && keys.iter().all(|key| search(key) >= Some(least))
    }
}
