//! Where PostgreSQL's planner, given the plain statement, would choose a slow way.

use scrim_functions::Comparison;
use scrim_sql::plan::{Expr, Op, Rel};

use super::Printer;
use crate::table::Search;

impl Printer {
    /// The test of `value` against `array` in a form that hides its length, which the planner then takes to be short.
    pub(super) fn probe(&mut self, value: &Expr, array: &Expr) -> Option<String> {
        self.probed.as_ref().filter(|(keys, _)| keys == array && value.ty.is_integer())?;
        let column = self.operand(value, false)?;
        column.column().filter(|column| column.search == Search::ClusteredIndex)?;
        let keys = self.expr(array)?.sql;
        self.probed = Some((array.clone(), true));
        Some(format!("({} = ANY ((SELECT {keys})::{}))", column.sql, array.ty.typname()))
    }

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
