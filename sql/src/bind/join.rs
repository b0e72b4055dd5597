//! Joins, and the names that they merge or hide.

use pg_query::protobuf::{JoinExpr, JoinType};
use scrim_types::{Result, Type, bail, error};

use super::Binder;
use super::from::Source;
use super::scope::{Clause, Item, Named};
use super::syntax::{child, strings};
use crate::plan::{Column, Expr, JoinKind, Rel};

impl Binder<'_> {
    pub(super) fn joined(&mut self, node: &JoinExpr) -> Result<Source> {
        let mut left = self.source(child(&node.larg)?)?;
        let before = self.level().items.len();
        self.level().items.append(&mut left.items);
        let mut right = self.source(child(&node.rarg)?)?;
        left.items = self.level().items.split_off(before);
        check_names(&left.items, &right.items)?;

        let kind = node.jointype();
        if matches!(kind, JoinType::JoinRight | JoinType::JoinFull) && reads(&right.plan, &left.plan) {
            bail!(INVALID_COLUMN_REFERENCE, "the combining JOIN type must be INNER or LEFT for a LATERAL reference");
        }
        let (mut on, merged, rest) = self.merge_columns(node, last_columns(&left), last_columns(&right))?;
        let left_items = left.items.len();
        let both = std::mem::take(&mut left.items).into_iter().chain(std::mem::take(&mut right.items)).collect();
        let beside = std::mem::replace(&mut self.level().items, both);
        on.extend(self.predicates(&node.quals, Clause::JOIN)?);
        left.items = std::mem::replace(&mut self.level().items, beside);
        right.items = left.items.split_off(left_items);

        if matches!(kind, JoinType::JoinLeft | JoinType::JoinFull) {
            mark_presence(&mut right);
        }
        if matches!(kind, JoinType::JoinRight | JoinType::JoinFull) {
            mark_presence(&mut left);
        }
        let plan = match kind {
            JoinType::JoinLeft => join(left.plan, JoinKind::Left, right.plan, on),
            JoinType::JoinRight => right.plan.join(JoinKind::Left, left.plan, on),
            JoinType::JoinFull => left.plan.join(JoinKind::Full, right.plan, on),
            _ => join(left.plan, JoinKind::Inner, right.plan, on),
        };

        let mut items = Vec::new();
        if node.alias.is_none() {
            items.extend(left.items.into_iter().chain(right.items).filter(|item| item.name.is_some()));
            items.extend(
                node.join_using_alias.iter().map(|alias| Item::new(Some(alias.aliasname.clone()), merged.clone())),
            );
            items.iter_mut().for_each(|item| item.qualified_only = true);
        }
        items.push(Item::new(None, merged.into_iter().chain(rest).collect()).aliased(node.alias.as_ref())?);
        Ok(Source { plan, items })
    }

    /// For `USING` and `NATURAL`: the equalities, the merged columns, and the other columns of both sides.
    fn merge_columns(
        &mut self,
        node: &JoinExpr,
        left: &[Named],
        right: &[Named],
    ) -> Result<(Vec<Expr>, Vec<Named>, Vec<Named>)> {
        let names = match node.is_natural {
            true => left
                .iter()
                .map(|column| column.name.as_str())
                .filter(|name| right.iter().any(|other| other.name == *name))
                .collect(),
            false => strings(&node.using_clause),
        };
        let (mut on, mut merged, mut used) = (Vec::new(), Vec::new(), Vec::<&Named>::new());
        for name in names {
            let (a, b) = (self.using_column(left, name, "left")?, self.using_column(right, name, "right")?);
            if used.iter().any(|&other| std::ptr::eq(other, a)) {
                bail!(DUPLICATE_COLUMN, "column name \"{name}\" appears more than once in USING clause");
            }
            used.extend([a, b]);
            let (mut sides, _) = self.unify(vec![a.expr.clone(), b.expr.clone()], "JOIN/USING")?;
            on.push(self.binary("=", a.expr.clone(), b.expr.clone())?);
            let (right_value, left_value) = (sides.remove(1), sides.remove(0));
            let expr = match node.jointype() {
                JoinType::JoinFull => left_value.coalesce(right_value),
                JoinType::JoinRight => right_value,
                JoinType::JoinInner if left_value != a.expr && right_value == b.expr => right_value,
                _ => left_value,
            };
            merged.push(Named { name: a.name.clone(), expr });
        }
        let rest = left.iter().chain(right).filter(|column| !used.iter().any(|&other| std::ptr::eq(other, *column)));
        Ok((on, merged, rest.cloned().collect()))
    }

    fn using_column<'n>(&self, columns: &'n [Named], name: &str, side: &str) -> Result<&'n Named> {
        let found = match self.find_column(columns.iter(), name, false)? {
            None => self.find_column(columns.iter(), name, true)?,
            found => found,
        };
        found.ok_or_else(|| {
            error!(UNDEFINED_COLUMN, "column \"{name}\" specified in USING clause does not exist in {side} table")
        })
    }
}

fn last_columns(source: &Source) -> &[Named] {
    source.items.last().map_or(&[], |item| &item.columns)
}

fn reads(reader: &Rel, other: &Rel) -> bool {
    let outer = reader.outer_columns();
    !outer.is_empty() && {
        let available = other.column_set();
        outer.iter().any(|column| available.contains(&column.id))
    }
}

pub fn join(left: Rel, kind: JoinKind, right: Rel, on: Vec<Expr>) -> Rel {
    Rel::Join { kind, lateral: reads(&right, &left), left: Box::new(left), right: Box::new(right), on }
}

/// Tells a row of nulls from no row, for references to a whole row. It is pruned where there are none.
fn mark_presence(source: &mut Source) {
    let marker = Column::fresh(Type::Bool);
    source.plan = source.plan.take().extend(vec![(marker.id, Expr::bool(true))]);
    for item in &mut source.items {
        item.present.get_or_insert_with(|| marker.expr());
    }
}

/// Tables of one name may stand together if they come from different schemas.
pub fn check_names(left: &[Item], right: &[Item]) -> Result<()> {
    for (a, b) in right.iter().flat_map(|b| left.iter().map(move |a| (a, b))) {
        if let Some(name) = a.name.as_ref().filter(|_| a.name == b.name)
            && (a.schema.is_none() || b.schema.is_none() || a.schema == b.schema)
        {
            bail!(DUPLICATE_ALIAS, "table name \"{name}\" specified more than once");
        }
    }
    Ok(())
}
