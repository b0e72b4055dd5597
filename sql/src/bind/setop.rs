//! `UNION`, `INTERSECT` and `EXCEPT`, all reduced to `UNION ALL` and grouping.

use pg_query::protobuf::{SelectStmt, SetOperation};
use scrim_functions::Comparison;
use scrim_types::{Error, Result, Type, bail};

use super::coerce::require_order;
use super::select::{OpenQuery, whole_row_keys, without_duplicates};
use super::{Binder, OutputColumn, Query};
use crate::plan::{AggregateCall, Column, ColumnId, Expr, Op, Rel, SetCall};

impl Binder<'_> {
    pub(super) fn set_operation(&mut self, select: &SelectStmt) -> Result<Query> {
        let (left, right) = sides(select)?;
        let (left, right) = (self.select(left, true)?, self.select(right, true)?);
        self.combine(select, left, right)
    }

    pub(super) fn combine(&mut self, select: &SelectStmt, left: OpenQuery, right: OpenQuery) -> Result<Query> {
        let (outputs, left, right) = self.align(select, left, right)?;
        let columns: Vec<_> = outputs.iter().map(|output| Column::fresh(output.ty.clone())).collect();
        let plan = match select.op() {
            SetOperation::SetopUnion => {
                let mut inputs = branches(left);
                inputs.extend(branches(right));
                let union = Rel::Union { columns, inputs };
                if select.all { union } else { without_duplicates(union) }
            }
            op => by_counts(columns, left, right, op == SetOperation::SetopIntersect, select.all)?,
        };
        Ok(Query { plan, columns: outputs })
    }

    /// Converts both sides to common types.
    pub(super) fn align(
        &mut self,
        select: &SelectStmt,
        left: OpenQuery,
        right: OpenQuery,
    ) -> Result<(Vec<OutputColumn>, Rel, Rel)> {
        let construct = match select.op() {
            SetOperation::SetopIntersect => "INTERSECT",
            SetOperation::SetopExcept => "EXCEPT",
            _ => "UNION",
        };
        if left.untyped.len() != right.untyped.len() {
            bail!(SYNTAX_ERROR, "each {construct} query must have the same number of columns");
        }
        let values = |side: &OpenQuery| {
            let columns = side.query.plan.columns().into_iter().zip(side.untyped.clone());
            columns.map(|(column, untyped)| untyped.unwrap_or_else(|| column.expr())).collect::<Vec<_>>()
        };
        let (mut left_values, mut right_values, mut outputs) = (values(&left), values(&right), Vec::new());
        for (position, (a, b)) in left_values.iter_mut().zip(&mut right_values).enumerate() {
            let (mut pair, ty) = self.unify(vec![a.take(), b.take()], construct)?;
            (*b, *a) = (pair.remove(1), pair.remove(0));
            if !select.all || construct != "UNION" {
                require_order(&ty)?;
            }
            let (first, second) = (&left.query.columns[position], &right.query.columns[position]);
            let typmod = if (&first.ty, first.typmod) == (&second.ty, second.typmod) { first.typmod } else { -1 };
            outputs.push(OutputColumn { name: first.name.clone(), ty, typmod, origin: None });
        }
        let convert = |plan: Rel, values: Vec<Expr>| match values.iter().all(|value| value.as_column().is_some()) {
            true => plan,
            false => plan.compute(values),
        };
        Ok((outputs, convert(left.query.plan, left_values), convert(right.query.plan, right_values)))
    }
}

/// The inputs of a `UNION ALL`, so that a chain of them is one operator, or else the plan itself.
fn branches(plan: Rel) -> Vec<Rel> {
    match plan {
        Rel::Union { inputs, .. } => inputs,
        Rel::Project { input, items }
            if matches!(&*input, Rel::Union { columns, .. }
                if items.iter().map(|(_, expr)| expr.as_column()).eq(columns.iter().map(|column| Some(column.id)))) =>
        {
            branches(*input)
        }
        plan => vec![plan],
    }
}

pub fn sides(select: &SelectStmt) -> Result<(&SelectStmt, &SelectStmt)> {
    select.larg.as_deref().zip(select.rarg.as_deref()).ok_or_else(|| Error::internal("a set operation lacks a side"))
}

/// Counts each row on both sides, and from that how often it is in the result.
fn by_counts(columns: Vec<Column>, left: Rel, right: Rel, intersect: bool, all: bool) -> Result<Rel> {
    let is_left = Column::fresh(Type::Bool);
    let tagged = |plan: Rel, tag: bool| plan.extend(vec![(ColumnId::fresh(), Expr::bool(tag))]);
    let inputs = vec![tagged(left, true), tagged(right, false)];
    let union = Rel::Union { columns: columns.iter().cloned().chain([is_left.clone()]).collect(), inputs };
    let count =
        |filter| Ok::<_, Error>(AggregateCall { filter: Some(filter), ..AggregateCall::named("count", Vec::new())? });
    let calls = vec![count(is_left.expr())?, count(is_left.expr().negated())?];
    let (on_left, on_right) = (calls[0].column().expr(), calls[1].column().expr());
    let counted = union.aggregate(whole_row_keys(&columns), calls);
    let occurs = |count: Expr| count.compare(Comparison::Gt, Expr::int8(0));
    let plan = match (intersect, all) {
        (true, false) => counted.filter(vec![occurs(on_left), occurs(on_right)]),
        (false, false) => counted.filter(vec![on_right.equals(Expr::int8(0))]),
        (_, true) => {
            let copies = match intersect {
                true => Expr::new(Op::Least, vec![on_left, on_right], Type::Int8),
                false => Expr::operator("-", on_left, on_right)?,
            };
            let call = scrim_functions::function("generate_series", &[Type::Int8, Type::Int8])?;
            let calls = vec![SetCall { id: ColumnId::fresh(), call, args: vec![Expr::int8(1), copies] }];
            Rel::Expand { input: Box::new(counted), calls, ordinality: None }
        }
    };
    Ok(plan.select(&columns))
}
