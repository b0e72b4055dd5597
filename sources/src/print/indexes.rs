//! Forms in which MySQL and SQLite give PostgreSQL's answer from an index.

use std::sync::Arc;

use scrim_functions::{Cast, Comparison};
use scrim_sql::plan::{Expr, Handle, Op, Rel};
use scrim_types::Type;

use super::Printer;
use super::select::Select;
use crate::dialect::{Like, Stretch, Term};
use crate::pattern::PatternForm;
use crate::table::{Search, SourceTable};

/// For more rows, one sort is quicker than several and their union.
const MAX_STRETCH_ROWS: i64 = 100_000;

fn any_table(plan: &Rel, mut test: impl FnMut(&SourceTable) -> bool) -> bool {
    plan.any(&mut |rel| matches!(rel, Rel::Scan { table, .. } if table.downcast().is_some_and(&mut test)))
}

impl Printer {
    /// `expr` is `LIKE` or `NOT LIKE`.
    pub(super) fn like(&mut self, expr: &Expr, negated: bool, filtering: bool, conditional: bool) -> Option<String> {
        let [value, pattern] = &expr.args[..] else { return None };
        if pattern.ty != Type::Text || !pattern.is_constant() {
            return None;
        }
        let (value, dialect) = (self.operand(value, conditional)?, self.dialect.clone());
        let mut write = |form: PatternForm| {
            let written = match pattern.as_literal().and_then(|known| known.as_text()) {
                Some(known) => Expr::literal(form.write(known).ok()?, Type::Text),
                None => pattern.clone().inside(Op::Kernel(Handle(Arc::new(form)))),
            };
            self.operand(&written, conditional)
        };
        let Like { exact, lookup } = dialect.like(&value, &mut write)?;
        Some(match lookup {
            _ if negated => format!("(NOT ({exact}))"),
            Some(lookup) if filtering => format!("({lookup} AND {exact})"),
            _ => format!("({exact})"),
        })
    }

    /// Whether the source compares the value just as well without this cast.
    pub(super) fn is_needless(&self, cast: &Cast) -> bool {
        let keeps_moment = match (&cast.from, &cast.to) {
            (Type::Date, Type::Timestamp) => true,
            (Type::Date | Type::Timestamp, Type::TimestampTz) | (Type::TimestampTz, Type::Timestamp) => {
                self.default_settings
            }
            _ => false,
        };
        keeps_moment && cast.typmod < 0 && self.dialect.compares_moments()
    }

    /// The body of an `EXISTS` that an index answers for each outer row. For any other, the gateway's join is quicker.
    pub(super) fn probed_subquery(&mut self, plan: &Rel) -> Option<String> {
        // MariaDB lets no derived table read an outer column. And the source may lead with the subquery's table, whose
        // order the outer rows would then have.
        let is_plain = |rel: &Rel| match rel {
            Rel::Barrier { card, .. } => !card.secret,
            rel => matches!(rel, Rel::Scan { .. } | Rel::Filter { .. } | Rel::Project { .. }),
        };
        if plan.any(&mut |rel| !is_plain(rel)) || any_table(plan, SourceTable::may_follow_concealed) {
            return None;
        }
        let outer: Vec<_> = plan.outer_columns().iter().map(|column| column.id).collect();
        let select = self.rel(plan).filter(|select| !select.has_derived_table)?;
        let is_outer = |side: &Expr| side.columns().iter().any(|id| outer.contains(id));
        let mut is_probe = |term: &Expr| {
            let (Op::Compare(Comparison::Eq), [a, b]) = (&term.op, &term.args[..]) else { return false };
            let inner = self.operand(if is_outer(a) { b } else { a }, false);
            is_outer(a) != is_outer(b)
                && inner.as_ref().and_then(Term::column).is_some_and(|column| column.search <= Search::IndexOrUnknown)
                && self.is_indexable_equality(term)
        };
        let mut rows = plan;
        loop {
            match rows {
                Rel::Filter { predicates, .. } if predicates.iter().any(&mut is_probe) => break,
                _ => rows = rows.inputs().pop()?,
            }
        }
        Some(format!("({})", self.render(&Select { columns: Vec::new(), ..select })?))
    }

    /// Narrows sorted rows to those that can be among the first, by taking as many from each of the dialect's
    /// [stretches](crate::dialect::Dialect::stretches) of the first key:
    ///
    /// ```text
    /// SELECT … FROM ((… WHERE n IS NOT NULL ORDER BY n, id LIMIT 9) UNION ALL (… WHERE n IS NULL ORDER BY id LIMIT 9))
    /// ```
    pub(super) fn first_rows(
        &mut self,
        select: Select,
        plan: &Rel,
        count: Option<&Expr>,
        offset: Option<&Expr>,
    ) -> Option<Select> {
        let known = |number: &Expr| number.as_literal()?.as_int();
        let rows = count.and_then(known).zip(offset.map_or(Some(0), known)).map(|(a, b)| a.saturating_add(b));
        let rows = rows.filter(|rows| *rows <= MAX_STRETCH_ROWS);
        let Some((rows, stretches)) = rows.zip(self.stretches(&select, plan)) else { return Some(select) };
        let keys: Vec<_> = select.order.iter().map(|(term, ..)| term).collect();
        let mut branches = Vec::new();
        for (condition, stretch) in stretches {
            let mut branch = Select { limit: format!("LIMIT {rows}{}", self.abilities.no_offset), ..select.clone() };
            branch.conditions.push(condition);
            match stretch {
                // No dialect has a key form for an integer, so this is sorted as it is stored.
                Stretch::Ordered => {
                    branch.order[0].0 = Term { not_null: true, ..Term::computed(keys[0].sql.clone(), &Type::Int8) }
                }
                Stretch::Null => drop(branch.order.remove(0)),
                Stretch::Other => {}
            }
            branches.push(format!("SELECT * FROM ({}) {}", self.render_named(&branch, &keys)?, self.alias()?));
        }
        self.nest_as(select, &branches.join(" UNION ALL "))
    }

    fn stretches(&self, select: &Select, plan: &Rel) -> Option<Vec<(String, Stretch)>> {
        let (key, descending, nulls_first) = select.order.first()?;
        let column = key.column().filter(|column| !column.role.breaks_ties())?;
        let has_index = |table: &SourceTable| {
            table.columns.iter().any(|own| Arc::ptr_eq(own, column))
                && table.arrangement.indexed.as_ref().is_some_and(|indexed| indexed.contains(&column.name))
        };
        let reads_tables = !select.has_derived_table && select.group.is_empty() && !select.whole_table;
        self.dialect.stretches(key, *descending, *nulls_first).filter(|_| reads_tables && any_table(plan, has_index))
    }
}
