//! The rows of an `INSERT`, whose values take their types from the columns that they go to.

use pg_query::NodeEnum;
use pg_query::protobuf::SelectStmt;
use scrim_functions::{Coercion, can_cast};
use scrim_types::{Result, Type, bail};

use super::scope::{Clause, Level};
use super::select::{OpenQuery, width_of};
use super::syntax::{inner, list};
use super::{Binder, OutputColumn, Query};
use crate::plan::Expr;

impl Binder<'_> {
    /// The result has the first of the targets, as many as the query has columns. Their modifiers are not applied.
    pub(super) fn assigned(&mut self, select: &SelectStmt, targets: &[(OutputColumn, Expr)]) -> Result<Query> {
        let (targets, defaults): (Vec<_>, Vec<_>) = targets.iter().cloned().unzip();
        let targets = &targets;
        let has_clauses = select.with_clause.is_some()
            || select.limit_count.is_some()
            || select.limit_offset.is_some()
            || !select.sort_clause.is_empty();
        if select.values_lists.is_empty() || has_clauses {
            let OpenQuery { query, untyped } = self.select(select, true)?;
            let values =
                query.plan.columns().into_iter().zip(untyped).map(|(own, open)| open.unwrap_or_else(|| own.expr()));
            let values = self.assign(values.collect(), targets)?;
            return Ok(Query { columns: targets[..values.len()].to_vec(), plan: query.plan.compute(values) });
        }
        self.levels.push(Level::new(Clause::VALUES));
        let mut rows = Vec::new();
        for row in &select.values_lists {
            let values = list(inner(row)?).iter().enumerate().map(|(position, value)| match inner(value)? {
                NodeEnum::SetToDefault(_) => Ok(defaults.get(position).cloned().unwrap_or(Expr::null(Type::Unknown))),
                value => self.expr_of(value),
            });
            let values = values.collect::<Result<_>>()?;
            rows.push(self.assign(values, targets)?);
        }
        let columns = targets[..width_of(&rows)?].to_vec();
        Ok(Query { plan: self.rows(&columns, rows)?, columns })
    }

    fn assign(&mut self, values: Vec<Expr>, targets: &[OutputColumn]) -> Result<Vec<Expr>> {
        if values.len() > targets.len() {
            bail!(SYNTAX_ERROR, "INSERT has more expressions than target columns");
        }
        values.into_iter().zip(targets).map(|(value, target)| self.assign_one(value, target)).collect()
    }

    pub(super) fn assign_one(&mut self, value: Expr, OutputColumn { name, ty, .. }: &OutputColumn) -> Result<Expr> {
        if !can_cast(&value.ty, ty, Coercion::Assignment) {
            bail!(DATATYPE_MISMATCH, "column \"{name}\" is of type {ty} but expression is of type {}", value.ty);
        }
        self.coerce(value, ty)
    }
}
