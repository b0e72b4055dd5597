//! Subqueries in expressions.

use pg_query::protobuf::{SubLink, SubLinkType};
use pg_query::{Node, NodeEnum};
use scrim_functions::Comparison;
use scrim_types::{Error, Result, Type, bail};

use super::Binder;
use super::operator::{operator, operator_name};
use super::syntax::child;
use crate::plan::{Column, Expr, Op, Rel, SubqueryKind, Test};

impl Binder<'_> {
    pub(super) fn subquery(&mut self, link: &SubLink) -> Result<Expr> {
        let plan = self.subquery_plan(link)?;
        let kind = match link.sub_link_type() {
            SubLinkType::ExistsSublink => return Ok(Expr::subquery(SubqueryKind::Exists, plan, Type::Bool)),
            SubLinkType::AnySublink => return self.quantified_subquery(link, plan, false),
            SubLinkType::AllSublink => return self.quantified_subquery(link, plan, true),
            SubLinkType::ExprSublink => SubqueryKind::Scalar,
            SubLinkType::ArraySublink => SubqueryKind::Array,
            _ => return Err(Error::unsupported("this kind of subquery")),
        };
        let [column] = &plan.columns()[..] else { bail!(SYNTAX_ERROR, "subquery must return only one column") };
        let ty = if kind == SubqueryKind::Array { column.ty.array_of() } else { column.ty.clone() };
        Ok(Expr::subquery(kind, plan, ty))
    }

    fn subquery_plan(&mut self, link: &SubLink) -> Result<Rel> {
        Ok(self.query_node(child(&link.subselect)?)?.plan)
    }

    /// `ANY` of a subquery is `ANY` of the array of its rows. For a row, it is of the array of the comparisons.
    fn quantified_subquery(&mut self, link: &SubLink, plan: Rel, all: bool) -> Result<Expr> {
        let name = if link.oper_name.is_empty() { "=" } else { operator_name(&link.oper_name)? };
        let mut values = match child(&link.testexpr)? {
            NodeEnum::RowExpr(row) => self.row_items(&row.args)?,
            node => vec![self.expr_of(node)?],
        };
        let outputs = comparands(&plan, values.len())?;
        if let [output] = &outputs[..]
            && output.ty.element().is_none()
        {
            let call = operator(name, &[values[0].ty.clone(), output.ty.clone()])?;
            let element = self.coerce(output.clone(), &call.args[1])?;
            let ty = element.ty.array_of();
            let array = Expr::subquery(SubqueryKind::Array, plan.compute([element]), ty);
            return self.quantify(call, values.remove(0), array, all);
        }
        let outcome = self.compare_rows(name, values, outputs)?;
        let outcomes = Expr::subquery(SubqueryKind::Array, plan.compute([outcome]), Type::Bool.array_of());
        let op = Op::Quantified { test: Test::Compare(Comparison::Eq), all };
        Ok(Expr::new(op, vec![Expr::bool(true), outcomes], Type::Bool))
    }

    /// `(a, b) < (SELECT x, y ...)`.
    pub(super) fn compare_with_subquery(&mut self, name: &str, row: &[Node], link: &SubLink) -> Result<Expr> {
        let (values, plan) = (self.row_items(row)?, self.subquery_plan(link)?);
        let outputs = comparands(&plan, values.len())?;
        let outcome = self.compare_rows(name, values, outputs)?;
        Ok(Expr::subquery(SubqueryKind::Scalar, plan.compute([outcome]), Type::Bool))
    }
}

fn comparands(plan: &Rel, expected: usize) -> Result<Vec<Expr>> {
    let columns = plan.columns();
    if columns.len() != expected {
        bail!(SYNTAX_ERROR, "subquery has too {} columns", if columns.len() > expected { "many" } else { "few" });
    }
    Ok(columns.iter().map(Column::expr).collect())
}
