//! One query, clause by clause, in the order that SQL evaluates them.

use pg_query::protobuf::{LimitOption, SelectStmt, SetOperation};
use pg_query::{Node, NodeEnum};
use scrim_functions::{Coercion, Comparison};
use scrim_types::{Error, Result, Type, bail};

use super::aggregate::{sort_by, sort_key};
use super::call::expand;
use super::scope::{Clause, Item, Level, Named};
use super::syntax::{Located, child, inner, list, optional};
use super::target::Targets;
use super::window::add_windows;
use super::{Binder, OutputColumn, Query};
use crate::plan::{Column, ColumnId, Expr, Rel, SortKey};

/// A query whose untyped literals and parameters may still take their type from a set operation.
pub struct OpenQuery {
    pub query: Query,
    pub untyped: Vec<Option<Expr>>,
}

enum Distinct {
    No,
    All,
    /// Positions among the targets.
    On(Vec<usize>),
}

impl Binder<'_> {
    pub(super) fn query_node(&mut self, node: &NodeEnum) -> Result<Query> {
        self.query(select_of(node)?)
    }

    pub(super) fn query(&mut self, select: &SelectStmt) -> Result<Query> {
        Ok(self.select(select, false)?.query)
    }

    pub(super) fn select(&mut self, select: &SelectStmt, keep_untyped: bool) -> Result<OpenQuery> {
        self.select_from(select, keep_untyped, Self::set_operation)
    }

    /// `set_operation` binds the two sides, if the query has them.
    pub(super) fn select_from(
        &mut self,
        select: &SelectStmt,
        keep_untyped: bool,
        set_operation: impl FnOnce(&mut Self, &SelectStmt) -> Result<Query>,
    ) -> Result<OpenQuery> {
        if select.into_clause.is_some() {
            return Err(Error::unsupported("SELECT INTO"));
        }
        if !select.locking_clause.is_empty() {
            bail!(INSUFFICIENT_PRIVILEGE, "permission denied to lock rows: cards are read-only");
        }
        self.count_relations(1)?;
        let enclosing_ctes = self.ctes.len();
        self.levels.push(Level::new(Clause::FROM));
        if let Some(with) = &select.with_clause {
            self.with(with)?;
        }
        let (input, targets) = if select.op() != SetOperation::SetopNone {
            let query = set_operation(self, select)?;
            self.read_whole(query)?
        } else if !select.values_lists.is_empty() {
            let query = self.values(&select.values_lists)?;
            self.read_whole(query)?
        } else {
            self.read_tables(select)?
        };
        let bound = self.finish(select, input, targets, keep_untyped)?;
        self.levels.pop();
        self.ctes.truncate(enclosing_ctes);
        Ok(bound)
    }

    /// Lets the remaining clauses see a set operation or `VALUES` as if by `SELECT * FROM`.
    fn read_whole(&mut self, query: Query) -> Result<(Rel, Targets)> {
        let columns = self.publish(&query);
        let level = self.level();
        level.inputs = query.plan.column_set();
        level.items = vec![Item::new(None, columns.clone())];
        level.clause = Clause::SELECT;
        Ok((query.plan, Targets::new(columns)?))
    }

    /// Names the outputs of a query for the one that reads it.
    pub(super) fn publish(&mut self, query: &Query) -> Vec<Named> {
        let named = query.plan.columns().into_iter().zip(&query.columns).map(|(column, output)| {
            self.traits.insert(column.id, (output.typmod, output.origin));
            Named { name: output.name.clone(), expr: column.expr() }
        });
        named.collect()
    }

    fn read_tables(&mut self, select: &SelectStmt) -> Result<(Rel, Targets)> {
        let input = self.table_list(&select.from_clause)?;
        for node in &select.window_clause {
            if let NodeEnum::WindowDef(definition) = inner(node)? {
                self.define_window(definition).located(definition.location)?;
            }
        }
        self.level().inputs = input.column_set();
        self.level().clause = Clause::SELECT;
        let targets = self.targets(&select.target_list)?;
        Ok((input.filter(self.predicates(&select.where_clause, Clause::WHERE)?), targets))
    }

    pub(super) fn predicates(&mut self, node: &Option<Box<Node>>, clause: Clause) -> Result<Vec<Expr>> {
        let Some(node) = optional(node) else { return Ok(Vec::new()) };
        let condition = self.within(clause, |binder| binder.expr_of(node))?;
        Ok(self.condition(condition, clause.name)?.conjuncts())
    }

    fn values(&mut self, lists: &[Node]) -> Result<Query> {
        let rows = lists.iter().map(|row| self.within(Clause::VALUES, |binder| binder.row_items(list(inner(row)?))));
        let mut rows = rows.collect::<Result<Vec<_>>>()?;
        let mut outputs = Vec::new();
        for position in 0..width_of(&rows)? {
            let (values, ty) = self.unify(rows.iter_mut().map(|row| row[position].take()).collect(), "VALUES")?;
            rows.iter_mut().zip(values).for_each(|(row, value)| row[position] = value);
            outputs.push(OutputColumn::new(format!("column{}", position + 1), ty));
        }
        Ok(Query { plan: self.rows(&outputs, rows)?, columns: outputs })
    }

    pub(super) fn rows(&mut self, outputs: &[OutputColumn], rows: Vec<Vec<Expr>>) -> Result<Rel> {
        let columns: Vec<_> = outputs.iter().map(|output| Column::fresh(output.ty.clone())).collect();
        // Later passes expect subqueries and outer columns only in operators that have an input.
        Ok(if rows.iter().flatten().any(|value| value.has_subquery() || !value.columns().is_empty()) {
            self.count_relations(rows.len())?;
            Rel::Union { columns, inputs: rows.into_iter().map(|row| Rel::unit().compute(row)).collect() }
        } else {
            Rel::Values { columns, rows }
        })
    }

    fn finish(
        &mut self,
        select: &SelectStmt,
        input: Rel,
        mut targets: Targets,
        keep_untyped: bool,
    ) -> Result<OpenQuery> {
        let mut having = self.predicates(&select.having_clause, Clause::HAVING)?;
        let order = select.sort_clause.iter().map(|node| {
            let by = sort_by(node)?;
            Ok((self.sort_target(child(&by.node)?, &mut targets, "ORDER BY")?, by))
        });
        let order = order.collect::<Result<Vec<_>>>()?;
        let groups = self.group_by(select, &mut targets)?;
        let distinct =
            self.distinct(&select.distinct_clause, &mut targets, order.iter().map(|(position, _)| *position))?;
        let (offset, count) =
            (self.row_count(&select.limit_offset, "OFFSET")?, self.row_count(&select.limit_count, "LIMIT")?);

        let (mut outputs, mut untyped) = (Vec::new(), Vec::new());
        for target in &mut targets.items[..targets.visible] {
            let open = keep_untyped && target.expr.ty == Type::Unknown;
            untyped.push(open.then(|| std::mem::replace(&mut target.expr, Expr::null(Type::Text))));
            target.expr = self.typed(target.expr.take())?;
            let (typmod, origin) = self.traits_of(&target.expr);
            outputs.push(OutputColumn { name: target.name.clone(), ty: target.expr.ty.clone(), typmod, origin });
        }

        let mut exprs: Vec<_> = targets.items.into_iter().map(|target| target.expr).collect();
        let level = self.level();
        let grouped =
            groups.is_some() || !having.is_empty() || !level.aggregates.is_empty() || !level.groupings.is_empty();
        let mut plan = match grouped {
            true => self.group(input, groups.unwrap_or_default(), exprs.iter_mut().chain(&mut having).collect())?,
            false => input,
        };
        plan = add_windows(plan.filter(having), std::mem::take(&mut self.level().windows));
        let mut sets = std::mem::take(&mut self.level().sets);
        let with_ties = select.limit_option() == LimitOption::WithTies;
        let on = if let Distinct::On(positions) = &distinct { positions.as_slice() } else { &[] };
        let compared: Vec<_> = order.iter().map(|(position, _)| position).chain(on).copied().collect();
        let reads_a_set = |expr: &Expr| sets.iter().any(|set| expr.columns().contains(&set.id));
        // As in PostgreSQL, sets that the order does not depend on are expanded last, and so keep their own order.
        let may_wait = !(sets.is_empty() || order.is_empty() || with_ties || matches!(distinct, Distinct::All));
        let expands_last = may_wait && !compared.iter().any(|&position| reads_a_set(&exprs[position]));
        let columns: Vec<_> = exprs.iter().map(|expr| Column::fresh(expr.ty.clone())).collect();
        let (late, early): (Vec<_>, Vec<_>) =
            columns.iter().map(|column| column.id).zip(exprs).partition(|(_, expr)| expands_last && reads_a_set(expr));
        plan = match expands_last {
            true => plan.extend(early),
            false => expand(plan, std::mem::take(&mut sets), None).project(early),
        };

        let keys = order
            .into_iter()
            .map(|(position, by)| sort_key(by, columns[position].expr()))
            .collect::<Result<Vec<_>>>()?;
        plan = match distinct {
            Distinct::No => plan,
            Distinct::All => without_duplicates(plan),
            Distinct::On(positions) => {
                let partition = positions.into_iter().map(|position| columns[position].expr()).collect();
                let (numbered, number) = plan.rank("row_number", partition, keys.clone())?;
                numbered.filter(vec![number.equals(Expr::int8(1))])
            }
        };
        plan = match count {
            Some(count) if with_ties => limit_with_ties(plan, keys, count, offset)?,
            count if expands_last => expand(plan.sort(keys), sets, None).extend(late).limit(count, offset),
            count => plan.sort(keys).limit(count, offset),
        };
        Ok(OpenQuery { query: Query { plan: plan.select(&columns[..targets.visible]), columns: outputs }, untyped })
    }

    fn distinct(
        &mut self,
        nodes: &[Node],
        targets: &mut Targets,
        order: impl Iterator<Item = usize>,
    ) -> Result<Distinct> {
        match nodes {
            [] => Ok(Distinct::No),
            [Node { node: None }] => {
                if targets.items.len() > targets.visible {
                    bail!(
                        INVALID_COLUMN_REFERENCE,
                        "for SELECT DISTINCT, ORDER BY expressions must appear in select list"
                    );
                }
                targets.items.iter_mut().try_for_each(|target| self.make_comparable(target))?;
                Ok(Distinct::All)
            }
            _ => {
                let positions = nodes.iter().map(|node| self.sort_target(inner(node)?, targets, "DISTINCT ON"));
                let positions = positions.collect::<Result<Vec<_>>>()?;
                let mut unsorted = positions.clone();
                for position in order {
                    if !unsorted.is_empty() && !positions.contains(&position) {
                        bail!(
                            INVALID_COLUMN_REFERENCE,
                            "SELECT DISTINCT ON expressions must match initial ORDER BY expressions"
                        );
                    }
                    unsorted.retain(|&other| other != position);
                }
                Ok(Distinct::On(positions))
            }
        }
    }

    fn row_count(&mut self, node: &Option<Box<Node>>, construct: &str) -> Result<Option<Expr>> {
        let Some(node) = optional(node) else { return Ok(None) };
        let count = self.within(Clause::LIMIT, |binder| binder.expr_of(node))?;
        if !count.columns().is_disjoint(&self.level().inputs) {
            bail!(INVALID_COLUMN_REFERENCE, "argument of {construct} must not contain variables");
        }
        if count.as_literal().is_some_and(|value| value.is_null()) {
            return Ok(None);
        }
        self.require(count, &Type::Int8, Coercion::Assignment, construct).map(Some)
    }
}

pub fn select_of(node: &NodeEnum) -> Result<&SelectStmt> {
    match node {
        NodeEnum::SelectStmt(select) => Ok(select),
        _ => bail!(INSUFFICIENT_PRIVILEGE, "permission denied to change data: cards are read-only"),
    }
}

/// The keys that make one group of each distinct row, also of a row that has no columns.
pub fn whole_row_keys(columns: &[Column]) -> Vec<(ColumnId, Expr)> {
    match columns {
        [] => vec![(ColumnId::fresh(), Expr::bool(true))],
        _ => columns.iter().map(Column::item).collect(),
    }
}

pub fn without_duplicates(plan: Rel) -> Rel {
    let columns = plan.columns();
    plan.aggregate(whole_row_keys(&columns), Vec::new()).select(&columns)
}

fn limit_with_ties(plan: Rel, keys: Vec<SortKey>, count: Expr, offset: Option<Expr>) -> Result<Rel> {
    let (ranked, rank) = plan.rank("rank", Vec::new(), keys.clone())?;
    let skipped = offset.clone().map_or(Expr::int8(0), |offset| offset.coalesce(Expr::int8(0)));
    let within = Expr::operator("-", rank, skipped)?.compare(Comparison::LtEq, count.clone());
    Ok(ranked.filter(vec![count.compare(Comparison::Gt, Expr::int8(0)), within]).sort(keys).limit(None, offset))
}

/// Of the lists of a `VALUES`, which has at least one.
pub fn width_of(rows: &[Vec<Expr>]) -> Result<usize> {
    if rows.iter().any(|row| row.len() != rows[0].len()) {
        bail!(SYNTAX_ERROR, "VALUES lists must all be the same length");
    }
    Ok(rows[0].len())
}
