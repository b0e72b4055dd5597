//! Moves a join of masked cards beneath their masks, so that their source can run it.
//!
//! Integer tokens of one pattern are equal just where their raw values are. The joined rows may come in the order of
//! those values, so this is only for an aggregate that is then computed at the source too.

use std::collections::HashMap;
use std::sync::Arc;

use scrim_functions::Comparison;
use scrim_sql::plan::{Barrier, Column, ColumnId, Expr, JoinKind, Op, Rel, Removal};

use super::Placer;
use super::partial::is_repeatable;

/// A plan as rows that a source gives, and what the gateway makes of each.
struct Opened {
    rows: Rel,
    values: HashMap<ColumnId, Expr>,
    /// The cards whose barriers were taken off.
    cards: Vec<String>,
}

impl Placer<'_> {
    /// The same rows under one barrier, which stands for those of all the masked cards.
    pub(super) fn beneath_masks(&self, join: &Rel) -> Option<Rel> {
        let Opened { rows, values, cards } = self.opened(join).filter(|opened| !opened.cards.is_empty())?;
        let columns = join.columns();
        let items = columns.iter().map(|column| Some((column.id, values.get(&column.id)?.clone())));
        Some(Rel::Barrier {
            input: Box::new(rows.project(items.collect::<Option<_>>()?)),
            card: Arc::new(Barrier::new(cards.join(", "), true, Removal::None)),
            columns: columns.into_iter().map(|column| (String::new(), column)).collect(),
        })
    }

    fn opened(&self, plan: &Rel) -> Option<Opened> {
        if self.print(plan).is_some() {
            let values = plan.columns().iter().map(Column::item).collect();
            return Some(Opened { rows: plan.clone(), values, cards: Vec::new() });
        }
        match plan {
            Rel::Barrier { input, card, .. } if !card.removes_rows() => {
                let mut opened = self.opened(input)?;
                // The name of a card beneath a secret one is not the reader's to see.
                if card.secret {
                    opened.cards = vec![card.name.clone()];
                }
                Some(opened)
            }
            // An error of the client's own would lose its words beneath the barrier.
            Rel::Project { input, items } if items.iter().all(|(_, expr)| is_mask_or_harmless(expr)) => {
                let opened = self.opened(input)?;
                let values = items.iter().map(|(id, expr)| Some((*id, defined(expr, &opened.values)?)));
                Some(Opened { values: values.collect::<Option<_>>()?, ..opened })
            }
            Rel::Join { kind: JoinKind::Inner, lateral: false, left, right, on } => {
                let (Opened { rows, mut values, mut cards }, right) = (self.opened(left)?, self.opened(right)?);
                values.extend(right.values);
                cards.extend(right.cards);
                let on = on.iter().map(|term| defined(term, &values).map(without_tokens).filter(Expr::is_leakproof));
                let rows = rows.join(JoinKind::Inner, right.rows, on.collect::<Option<_>>()?);
                self.print(&rows).map(|_| Opened { rows, values, cards })
            }
            _ => None,
        }
    }
}

/// Projections upon projections could otherwise double an expression at each level.
const MAX_SIZE: usize = 100;

fn defined(expr: &Expr, values: &HashMap<ColumnId, Expr>) -> Option<Expr> {
    let mut expr = Some(expr).filter(|expr| is_repeatable(expr) && expr.size() <= MAX_SIZE)?.clone();
    expr.substitute(values);
    (expr.size() <= MAX_SIZE).then_some(expr)
}

fn is_mask_or_harmless(expr: &Expr) -> bool {
    matches!(expr.op, Op::Kernel(_)) || expr.is_leakproof()
}

fn without_tokens(term: Expr) -> Expr {
    let injection = |token: &Expr| if let Op::Kernel(kernel) = &token.op { kernel.injection() } else { None };
    match (&term.op, &term.args[..]) {
        (Op::Compare(Comparison::Eq), [a, b]) if injection(a).is_some() && injection(a) == injection(b) => {
            let (a, b) = (&a.args[0], &b.args[0]);
            // A source's statistics and indexes are of the columns as they are.
            match (&a.op, &b.op) {
                (Op::Cast(_), Op::Cast(_)) if a.args[0].ty.is_integer() && a.args[0].ty == b.args[0].ty => {
                    a.args[0].clone().equals(b.args[0].clone())
                }
                _ => a.clone().equals(b.clone()),
            }
        }
        _ => term,
    }
}
