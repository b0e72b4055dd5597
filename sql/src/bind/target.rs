//! The select list, and the clauses that refer to it by name or position.

use pg_query::protobuf::a_const::Val;
use pg_query::{Node, NodeEnum};
use scrim_types::{Result, Type, bail};

use super::names::implied_name;
use super::scope::Named;
use super::syntax::{Located, bail_at, bare_name, child, inner, same_ignoring_case, strings};
use super::{Binder, Flavor};
use crate::plan::Expr;

const MAX_TARGETS: usize = 1664;

/// The outputs of a query, followed by what is computed only to sort by.
pub struct Targets {
    pub items: Vec<Named>,
    pub visible: usize,
}

impl Targets {
    pub fn new(items: Vec<Named>) -> Result<Self> {
        if items.len() > MAX_TARGETS {
            bail!(TOO_MANY_COLUMNS, "target lists can have at most {MAX_TARGETS} entries");
        }
        Ok(Self { visible: items.len(), items })
    }
}

impl Binder<'_> {
    pub(super) fn targets(&mut self, nodes: &[Node]) -> Result<Targets> {
        let mut items = Vec::new();
        for node in nodes {
            let NodeEnum::ResTarget(target) = inner(node)? else { continue };
            let value = child(&target.val)?;
            if let Some(columns) = self.star(value).located(target.location)? {
                self.level().references.extend(columns.iter().map(|column| (column.expr.clone(), target.location)));
                items.extend(columns);
                if items.len() > MAX_TARGETS {
                    break;
                }
                continue;
            }
            let expr = self.expr_of(value)?;
            let name = if target.name.is_empty() { implied_name(value) } else { target.name.clone() };
            items.push(Named {
                name: self.published_spelling(value, &expr).filter(|_| target.name.is_empty()).unwrap_or(name),
                expr,
            });
        }
        Targets::new(items)
    }

    /// Within a model, a column keeps its card's spelling however it is written.
    fn published_spelling(&mut self, node: &NodeEnum, expr: &Expr) -> Option<String> {
        if self.options.flavor != Flavor::Hop || !matches!(node, NodeEnum::ColumnRef(_)) {
            return None;
        }
        let mut columns = self.level().items.iter().flat_map(|item| &item.columns);
        columns.find(|column| column.expr == *expr).map(|column| column.name.clone())
    }

    /// The columns of `*`, `t.*` or `(x).*`, if the node is one of those.
    pub(super) fn star(&mut self, node: &NodeEnum) -> Result<Option<Vec<Named>>> {
        let ends_in_star =
            |nodes: &[Node]| matches!(nodes.last().and_then(|last| last.node.as_ref()), Some(NodeEnum::AStar(_)));
        match node {
            NodeEnum::ColumnRef(reference) if ends_in_star(&reference.fields) => {
                match &strings(&reference.fields)[..] {
                    [] if self.level().items.is_empty() => {
                        bail!(SYNTAX_ERROR, "SELECT * with no tables specified is not valid")
                    }
                    [] => Ok(Some(self.level().bare_columns().cloned().collect())),
                    path => Ok(Some(self.item(path)?.columns.clone())),
                }
            }
            NodeEnum::AIndirection(indirection) if ends_in_star(&indirection.indirection) => {
                let value = self.expr(&indirection.arg)?;
                let record = self.indirection(value, &indirection.indirection[..indirection.indirection.len() - 1])?;
                self.named_fields(record).map(Some)
            }
            _ => Ok(None),
        }
    }

    pub(super) fn named_fields(&mut self, record: Expr) -> Result<Vec<Named>> {
        let names = match &record.ty {
            Type::Record(fields) => fields.iter().map(|field| field.name.clone()).collect(),
            _ => Vec::new(),
        };
        Ok(names.into_iter().zip(self.fields(record)?).map(|(name, expr)| Named { name, expr }).collect())
    }

    /// The output that a bare name or a number stands for.
    pub(super) fn output_reference(&self, node: &NodeEnum, targets: &Targets, clause: &str) -> Result<Option<usize>> {
        let outputs = &targets.items[..targets.visible];
        match (node, bare_name(node)) {
            (NodeEnum::ColumnRef(reference), Some(name)) => {
                let hop = self.options.flavor == Flavor::Hop;
                let is_named = |own: &str| own == name || hop && same_ignoring_case(own, name);
                let first = outputs.iter().position(|output| is_named(&output.name));
                if first.is_some_and(|first| {
                    outputs.iter().any(|other| is_named(&other.name) && other.expr != outputs[first].expr)
                }) {
                    bail_at!(reference.location, AMBIGUOUS_COLUMN, "{clause} \"{name}\" is ambiguous");
                }
                Ok(first)
            }
            (NodeEnum::AConst(constant), _) => match &constant.val {
                Some(Val::Ival(number)) => match usize::try_from(number.ival) {
                    Ok(position) if (1..=outputs.len()).contains(&position) => Ok(Some(position - 1)),
                    _ => bail_at!(
                        constant.location,
                        INVALID_COLUMN_REFERENCE,
                        "{clause} position {} is not in select list",
                        number.ival
                    ),
                },
                _ => bail_at!(constant.location, SYNTAX_ERROR, "non-integer constant in {clause}"),
            },
            _ => Ok(None),
        }
    }

    /// The position of what `ORDER BY` or `DISTINCT ON` names, which is added if the query does not compute it yet.
    pub(super) fn sort_target(&mut self, node: &NodeEnum, targets: &mut Targets, clause: &str) -> Result<usize> {
        let position = match self.output_reference(node, targets, clause)? {
            Some(position) => position,
            None => {
                let expr = self.expr_of(node)?;
                targets.items.iter().position(|target| target.expr == expr).unwrap_or_else(|| {
                    targets.items.push(Named { name: String::new(), expr });
                    targets.items.len() - 1
                })
            }
        };
        self.make_comparable(&mut targets.items[position])?;
        Ok(position)
    }

    pub(super) fn make_comparable(&mut self, target: &mut Named) -> Result<()> {
        target.expr = self.comparable(target.expr.take())?;
        Ok(())
    }
}
