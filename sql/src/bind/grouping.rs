//! `GROUP BY`: its keys and sets, and the rule that everything above reads only keys and aggregates.

use pg_query::protobuf::{CoercionForm, GroupingSetKind, SelectStmt};
use pg_query::{Node, NodeEnum};
use scrim_types::{Error, Result, Type, bail, error};

use super::Binder;
use super::call::expand;
use super::scope::{Clause, Level};
use super::syntax::{Located, bare_name, inner};
use super::target::Targets;
use crate::plan::{AggregateCall, Column, ColumnId, ColumnSet, Expr, FrameBound, Rel, SetCall};

const MAX_SETS: usize = 4096;

/// Positions among the keys.
type Set = Vec<usize>;

/// With the target that it stands for. Two targets are two keys even where they compute the same.
type Key = (Expr, Option<usize>);

pub struct Groups {
    keys: Vec<Key>,
    sets: Vec<Set>,
}

impl Default for Groups {
    fn default() -> Self {
        Self { keys: Vec::new(), sets: vec![Vec::new()] }
    }
}

impl Binder<'_> {
    pub(super) fn group_by(&mut self, select: &SelectStmt, targets: &mut Targets) -> Result<Option<Groups>> {
        if select.group_clause.is_empty() {
            return Ok(None);
        }
        let Groups { mut keys, mut sets } = Groups::default();
        for node in &select.group_clause {
            sets = cross(&sets, &self.grouping_sets(inner(node)?, &mut keys, targets)?)?;
        }
        if select.group_distinct {
            sets.sort();
            sets.dedup();
        }
        Ok(Some(Groups { keys, sets }))
    }

    fn grouping_sets(&mut self, node: &NodeEnum, keys: &mut Vec<Key>, targets: &mut Targets) -> Result<Vec<Set>> {
        let mut each = |nodes: &[Node]| {
            nodes.iter().map(|node| self.grouping_sets(inner(node)?, keys, targets)).collect::<Result<Vec<_>>>()
        };
        let none = || vec![Vec::new()];
        match node {
            NodeEnum::GroupingSet(set) => {
                let parts = each(&set.content)?.concat();
                match set.kind() {
                    GroupingSetKind::GroupingSetSets => Ok(parts),
                    GroupingSetKind::GroupingSetRollup => {
                        Ok((0..=parts.len()).rev().map(|n| parts[..n].concat()).collect())
                    }
                    GroupingSetKind::GroupingSetCube => {
                        parts.into_iter().try_fold(none(), |sets, part| cross(&sets, &[part, Vec::new()]))
                    }
                    _ => Ok(vec![parts.concat()]),
                }
            }
            NodeEnum::RowExpr(row) if row.row_format() == CoercionForm::CoerceImplicitCast => {
                Ok(vec![each(&row.args)?.concat().concat()])
            }
            _ => {
                let key = self.group_key(node, targets)?;
                let position = keys.iter().position(|other| *other == key).unwrap_or_else(|| {
                    keys.push(key);
                    keys.len() - 1
                });
                Ok(vec![vec![position]])
            }
        }
    }

    /// Unlike in `ORDER BY`, an input column wins over an output of the same name.
    fn group_key(&mut self, node: &NodeEnum, targets: &mut Targets) -> Result<Key> {
        let is_input =
            bare_name(node).is_some_and(|name| self.level().bare_columns().any(|column| column.name == name));
        let output = if is_input { None } else { self.output_reference(node, targets, "GROUP BY")? };
        let Some(position) = output else {
            let key = self.within(Clause::GROUP, |binder| binder.expr_of(node))?;
            let key = self.comparable(key)?;
            let target = targets.items.iter().position(|target| target.expr == key);
            return Ok((key, target));
        };
        self.make_comparable(&mut targets.items[position])?;
        let key = targets.items[position].expr.clone();
        let (read, level) = (key.columns(), self.level());
        if level.aggregates.iter().any(|aggregate| read.contains(&aggregate.id)) {
            bail!(GROUPING_ERROR, "aggregate functions are not allowed in GROUP BY");
        }
        if level.windows.iter().any(|window| read.contains(&window.call.function.id)) {
            bail!(WINDOWING_ERROR, "window functions are not allowed in GROUP BY");
        }
        Ok((key, Some(position)))
    }

    /// Aggregates `input`, and makes `above`, which starts with the targets, and the level's window and set calls
    /// read the result.
    pub(super) fn group(&mut self, input: Rel, groups: Groups, above: Vec<&mut Expr>) -> Result<Rel> {
        let level = self.level();
        let mut read_by_keys: ColumnSet = groups.keys.iter().flat_map(|(key, _)| key.columns()).collect();
        let mut sets_below: Vec<SetCall> = Vec::new();
        for index in (0..level.sets.len()).rev() {
            if read_by_keys.contains(&level.sets[index].id) {
                level.sets[index].args.iter().for_each(|arg| arg.collect_columns(&mut read_by_keys));
                sets_below.push(level.sets.remove(index));
            }
        }
        let input = expand(input, sets_below, None);

        let mut grouped = Grouped {
            inputs: input.column_set(),
            keys: groups.keys.iter().map(|(key, _)| (ColumnId::fresh(), key.clone())).collect(),
            sets: groups.sets,
            calls: std::mem::take(&mut level.aggregates),
            direct_arguments: Vec::new(),
        };
        let (mut windows, mut sets) = (std::mem::take(&mut level.windows), std::mem::take(&mut level.sets));
        let (mut exprs, mut direct_arguments) = (above, std::mem::take(&mut level.direct_arguments));
        for ((id, key), (_, target)) in grouped.keys.iter().zip(&groups.keys) {
            if let Some(target) = *target {
                *exprs[target] = Column { id: *id, ty: key.ty.clone() }.expr();
            }
        }
        exprs.extend(direct_arguments.iter_mut().map(|(_, argument)| argument));
        exprs.extend(sets.iter_mut().flat_map(|set| &mut set.args));
        for window in &mut windows {
            let call = &mut window.call;
            exprs.extend(window.partition.iter_mut().chain(window.order.iter_mut().map(|key| &mut key.expr)));
            exprs.extend(call.function.args.iter_mut().chain(&mut call.function.filter));
            for bound in [&mut call.frame.start, &mut call.frame.end] {
                if let FrameBound::Offset { limits, .. } = bound {
                    exprs.extend(limits);
                }
            }
        }
        exprs.into_iter().try_for_each(|expr| grouped.read_from_groups(expr, level))?;
        (level.windows, level.sets, grouped.direct_arguments) = (windows, sets, direct_arguments);

        let groupings = std::mem::take(&mut level.groupings);
        for _ in 1..grouped.sets.len() {
            self.count_plan(&input)?;
        }
        grouped.plan(&input, &groupings)
    }
}

struct Grouped {
    inputs: ColumnSet,
    keys: Vec<(ColumnId, Expr)>,
    sets: Vec<Set>,
    calls: Vec<AggregateCall>,
    /// In terms of the keys.
    direct_arguments: Vec<(ColumnId, Expr)>,
}

impl Grouped {
    fn position(&self, expr: &Expr) -> Option<usize> {
        self.keys.iter().position(|(_, key)| key == expr)
    }

    fn read_from_groups(&mut self, expr: &mut Expr, level: &Level) -> Result<()> {
        let mut outcome = Ok(());
        let whole = expr.clone();
        expr.rewrite(&mut |part| {
            // A constant within a larger expression is itself, even where a grouping set nulls an equal key.
            if let Some(position) = self.position(part).filter(|_| !part.is_constant() || *part == whole) {
                return Some(Column { id: self.keys[position].0, ty: part.ty.clone() }.expr());
            }
            if !self.inputs.contains(&part.as_column()?) || outcome.is_err() {
                return None;
            }
            self.dependent(part, level).map_err(|error| outcome = Err(error)).ok()
        });
        outcome
    }

    /// A column may be read if its table's key is grouped. Nothing enforces a model's keys, so the column becomes
    /// one more key rather than any value of its group.
    fn dependent(&mut self, column: &Expr, level: &Level) -> Result<Expr> {
        let mut owners = level.items.iter().filter(|item| item.columns.iter().any(|named| named.expr == *column));
        let always_grouped =
            |key| self.position(key).is_some_and(|position| self.sets.iter().all(|set| set.contains(&position)));
        if !owners.any(|item| !item.key.is_empty() && item.key.iter().all(always_grouped)) {
            return Err(ungrouped(column, level));
        }
        if !column.ty.is_ordered() {
            self.calls.push(AggregateCall::named("any_value", vec![column.clone()])?);
            return Ok(self.calls[self.calls.len() - 1].column().expr());
        }
        let key = Column::fresh(column.ty.clone());
        self.sets.iter_mut().for_each(|set| set.push(self.keys.len()));
        self.keys.push((key.id, column.clone()));
        Ok(key.expr())
    }

    /// One aggregate for each set.
    fn plan(&self, input: &Rel, groupings: &[(ColumnId, Vec<Expr>)]) -> Result<Rel> {
        let mut branches = Vec::new();
        for set in &self.sets {
            let in_set = |position: usize| set.contains(&position);
            let keys =
                self.keys.iter().enumerate().filter(|(position, _)| in_set(*position)).map(|(_, key)| key.clone());
            let mut input = input.clone();
            if !self.direct_arguments.is_empty() {
                let value = |(position, (id, key)): (usize, &(ColumnId, Expr))| {
                    (*id, if in_set(position) { key.clone() } else { Expr::null(key.ty.clone()) })
                };
                let (values, mut arguments) =
                    (self.keys.iter().enumerate().map(value).collect(), self.direct_arguments.clone());
                arguments.iter_mut().for_each(|(_, argument)| argument.substitute(&values));
                input = input.extend(arguments);
            }
            let aggregate = input.aggregate(keys.collect(), self.calls.clone());
            let mut items: Vec<_> = self.calls.iter().map(|call| call.column().item()).collect();
            for (position, (id, key)) in self.keys.iter().enumerate() {
                let column = Column { id: *id, ty: key.ty.clone() };
                items.push(if in_set(position) { column.item() } else { (*id, Expr::null(column.ty)) });
            }
            for (id, args) in groupings {
                let bits =
                    args.iter().try_fold(0_i32, |bits, arg| Some(bits << 1 | i32::from(!in_set(self.position(arg)?))));
                let Some(bits) = bits else {
                    bail!(
                        GROUPING_ERROR,
                        "arguments to GROUPING must be grouping expressions of the associated query level"
                    );
                };
                items.push((*id, Expr::literal(bits, Type::Int4)));
            }
            branches.push(aggregate.project(items));
        }
        Ok(match branches.len() {
            1 => branches.remove(0),
            _ => Rel::Union { columns: branches[0].columns(), inputs: branches },
        })
    }
}

fn ungrouped(column: &Expr, level: &Level) -> Error {
    let name = level.items.iter().find_map(|item| {
        let named = item.columns.iter().find(|named| named.expr == *column)?;
        Some(item.name.as_ref().map_or(named.name.clone(), |table| format!("{table}.{}", named.name)))
    });
    let location = level.references.iter().find(|(expr, _)| expr == column).map_or(-1, |(_, location)| *location);
    let name = name.unwrap_or_default();
    error!(GROUPING_ERROR, "column \"{name}\" must appear in the GROUP BY clause or be used in an aggregate function")
        .located(location)
}

/// Each set of one list joined with each of the other.
fn cross(left: &[Set], right: &[Set]) -> Result<Vec<Set>> {
    if left.len().saturating_mul(right.len()) > MAX_SETS {
        bail!(STATEMENT_TOO_COMPLEX, "too many grouping sets present (maximum {MAX_SETS})");
    }
    let union = |a: &Set, b: &Set| {
        let mut set = [a.as_slice(), b].concat();
        set.sort_unstable();
        set.dedup();
        set
    };
    Ok(left.iter().flat_map(|a| right.iter().map(move |b| union(a, b))).collect())
}
