//! Calls of aggregates.

use pg_query::protobuf::{FuncCall, SortBy, SortByDir, SortByNulls};
use pg_query::{Node, NodeEnum};
use scrim_functions::Call;
use scrim_types::{Error, Result, Type, bail, error};

use super::Binder;
use super::coerce::require_order;
use super::scope::Clause;
use super::syntax::{inner, optional, strings};
use crate::plan::{AggregateCall, Column, ColumnSet, Expr, Op, SortKey};

impl Binder<'_> {
    /// Adds `DISTINCT`, `FILTER` and `ORDER BY` to a resolved call.
    pub(super) fn aggregate_call(&mut self, call: Call, args: Vec<Expr>, node: &FuncCall) -> Result<AggregateCall> {
        if args.is_empty() && !node.agg_star && node.over.is_none() {
            bail!(
                WRONG_OBJECT_TYPE,
                "{0}(*) must be used to call a parameterless aggregate function",
                call.function.name
            );
        }
        let (filter, order) = (self.aggregate_filter(node)?, self.sort_keys(&node.agg_order)?);
        if node.agg_distinct {
            args.iter().try_for_each(|arg| require_order(&arg.ty))?;
            let is_argument = |key: &SortKey| {
                args.iter().any(|arg| *arg == key.expr || matches!(arg.op, Op::Cast(_)) && arg.args[0] == key.expr)
            };
            if !order.iter().all(is_argument) {
                bail!(
                    INVALID_COLUMN_REFERENCE,
                    "in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list"
                );
            }
        }
        Ok(AggregateCall { distinct: node.agg_distinct, filter, order, ..AggregateCall::new(call, args) })
    }

    fn aggregate_filter(&mut self, node: &FuncCall) -> Result<Option<Expr>> {
        let Some(filter) = optional(&node.agg_filter) else { return Ok(None) };
        let clause = if node.over.is_some() { Clause::WINDOW } else { Clause::FILTER };
        let filter = self.within(clause, |binder| binder.expr_of(filter))?;
        self.condition(filter, "FILTER").map(Some)
    }

    pub(super) fn sort_keys(&mut self, nodes: &[Node]) -> Result<Vec<SortKey>> {
        let keys = nodes.iter().map(|node| {
            let by = sort_by(node)?;
            let expr = self.expr(&by.node)?;
            sort_key(by, self.comparable(expr)?)
        });
        keys.collect()
    }

    /// An aggregate belongs to the innermost query whose columns it reads.
    fn owner<'e>(&self, exprs: impl Iterator<Item = &'e Expr>) -> (usize, ColumnSet) {
        let read: ColumnSet = exprs.flat_map(Expr::columns).collect();
        let owner = self.levels.iter().rposition(|level| !level.inputs.is_disjoint(&read));
        (owner.unwrap_or(self.levels.len() - 1), read)
    }

    pub(super) fn register_aggregate(&mut self, aggregate: AggregateCall) -> Result<Expr> {
        let parts = aggregate.args.iter().chain(&aggregate.filter).chain(aggregate.order.iter().map(|key| &key.expr));
        let (owner, read) = self.owner(parts);
        let level = &mut self.levels[owner];
        if !level.clause.aggregates {
            bail!(GROUPING_ERROR, "aggregate functions are not allowed in {}", level.clause.name);
        }
        if level.aggregates.iter().any(|other| read.contains(&other.id)) {
            bail!(GROUPING_ERROR, "aggregate function calls cannot be nested");
        }
        if level.windows.iter().any(|window| read.contains(&window.call.function.id)) {
            bail!(GROUPING_ERROR, "aggregate function calls cannot contain window function calls");
        }
        if level.sets.iter().any(|set| read.contains(&set.id)) {
            bail!(FEATURE_NOT_SUPPORTED, "aggregate function calls cannot contain set-returning function calls");
        }
        let same = level.aggregates.iter().find(|other| other.computes_the_same_as(&aggregate));
        if let Some(same) = same.filter(|_| !aggregate.args.iter().any(Expr::is_volatile)) {
            return Ok(same.column().expr());
        }
        let result = aggregate.column().expr();
        level.aggregates.push(aggregate);
        Ok(result)
    }

    /// A call with `WITHIN GROUP`.
    pub(super) fn ordered_set(&mut self, name: &str, node: &FuncCall) -> Result<Expr> {
        if node.over.is_some() {
            bail!(FEATURE_NOT_SUPPORTED, "OVER is not supported for ordered-set aggregate {name}");
        }
        let mut values = self.exprs(&node.args)?;
        let (filter, mut order) = (self.aggregate_filter(node)?, self.sort_keys(&node.agg_order)?);
        let (owner, _) = self.owner(order.iter().map(|key| &key.expr).chain(&filter));
        values.iter_mut().try_for_each(|value| self.set_aside(value, owner))?;
        if matches!(name, "rank" | "dense_rank" | "percent_rank" | "cume_dist") {
            return self.hypothetical(name, values, order, filter);
        }
        let direct = values.len();
        values.extend(order.iter().map(|key| key.expr.clone()));
        let (call, args) = self.choose(name, &mut values, &[], false)?;
        if call.function.direct_args != Some(direct) {
            bail!(
                WRONG_OBJECT_TYPE,
                "{name} is not an ordered-set aggregate of these arguments, so it cannot have WITHIN GROUP"
            );
        }
        order.iter_mut().zip(&args[direct..]).for_each(|(key, arg)| key.expr = arg.clone());
        self.register_aggregate(AggregateCall { filter, order, ..AggregateCall::new(call, args) })
    }

    /// Leaves a direct argument that reads columns to the grouping of the aggregate's level.
    fn set_aside(&mut self, argument: &mut Expr, owner: usize) -> Result<()> {
        let read = argument.columns();
        if self.levels[owner + 1..].iter().any(|level| !level.inputs.is_disjoint(&read)) {
            bail!(
                GROUPING_ERROR,
                "outer-level aggregate cannot contain a lower-level variable in its direct arguments"
            );
        }
        let level = &mut self.levels[owner];
        if !level.inputs.is_disjoint(&read) && !level.aggregates.iter().any(|other| read.contains(&other.id)) {
            let column = Column::fresh(argument.ty.clone());
            level.direct_arguments.push((column.id, std::mem::replace(argument, column.expr())));
        }
        Ok(())
    }

    /// The rank that a row would have is found by counting the rows that sort before it.
    fn hypothetical(
        &mut self,
        name: &str,
        values: Vec<Expr>,
        order: Vec<SortKey>,
        filter: Option<Expr>,
    ) -> Result<Expr> {
        if values.len() != order.len() {
            bail!(UNDEFINED_FUNCTION, "{name} needs as many direct arguments as there are ordering columns");
        }
        let mut before = Expr::bool(name == "cume_dist");
        for (key, value) in order.iter().zip(values).rev() {
            let Expr { args, .. } = self.binary("=", key.expr.clone(), value)?;
            let (own, value) = (&args[0], &args[1]);
            let (first, last) = if key.nulls_first { (own, value) } else { (value, own) };
            let by_null = Expr::and(vec![first.clone().null_test(), last.clone().null_test().negated()]);
            let by_value = self.binary(if key.descending { ">" } else { "<" }, own.clone(), value.clone())?;
            let tied = Expr::and(vec![Expr::new(Op::NotDistinct, args, Type::Bool), before]);
            before = Expr::or(vec![by_value, by_null, tied]);
        }
        let mut count = |only: Option<Expr>, distinct: Option<Expr>| {
            let filter = Some(Expr::and(filter.iter().cloned().chain(only).collect()));
            let call = AggregateCall::named("count", distinct.iter().cloned().collect())?;
            self.register_aggregate(AggregateCall { filter, distinct: distinct.is_some(), ..call })
        };
        let plus_one = |count: Expr| Expr::operator("+", count, Expr::int8(1));
        let share = |part: Expr, whole: Expr| Expr::operator("/", part.cast(&Type::Float8), whole.cast(&Type::Float8));
        match name {
            "rank" => plus_one(count(Some(before), None)?),
            "dense_rank" => plus_one(count(
                Some(before),
                Some(super::expr::record(order.into_iter().map(|key| key.expr).collect())),
            )?),
            "cume_dist" => share(plus_one(count(Some(before), None)?)?, plus_one(count(None, None)?)?),
            _ => share(
                count(Some(before), None)?,
                Expr::new(Op::Greatest, vec![count(None, None)?, Expr::int8(1)], Type::Int8),
            ),
        }
    }

    pub(super) fn grouping_function(&mut self, nodes: &[Node]) -> Result<Expr> {
        let args = self.exprs(nodes)?;
        if args.len() > 31 {
            bail!(TOO_MANY_ARGUMENTS, "GROUPING must have fewer than 32 arguments");
        }
        let (owner, _) = self.owner(args.iter());
        let level = &mut self.levels[owner];
        if !level.clause.aggregates {
            bail!(GROUPING_ERROR, "grouping operations are not allowed in {}", level.clause.name);
        }
        let mut column = Column::fresh(Type::Int4);
        match level.groupings.iter().find(|(_, other)| *other == args) {
            Some((id, _)) => column.id = *id,
            None => level.groupings.push((column.id, args)),
        }
        Ok(column.expr())
    }
}

pub fn sort_by(node: &Node) -> Result<&SortBy> {
    match inner(node)? {
        NodeEnum::SortBy(by) => Ok(by),
        _ => Err(Error::internal("ORDER BY holds something else than a sort key")),
    }
}

pub fn sort_key(by: &SortBy, expr: Expr) -> Result<SortKey> {
    let descending = match (by.sortby_dir(), strings(&by.use_op).last()) {
        (SortByDir::SortbyDesc, _) | (_, Some(&">")) => true,
        (_, None | Some(&"<")) => false,
        (_, Some(other)) => return Err(error!(WRONG_OBJECT_TYPE, "operator {other} is not a valid ordering operator")),
    };
    let nulls_first = match by.sortby_nulls() {
        SortByNulls::SortbyNullsFirst => true,
        SortByNulls::SortbyNullsLast => false,
        _ => descending,
    };
    Ok(SortKey { expr, descending, nulls_first })
}
