//! A part of a plan that runs at a source.

use std::sync::Arc;

use scrim_sources::{Printed, Statement};
use scrim_sql::plan::{Barrier, Expr, Handle, Rel, Table};
use scrim_types::Result;

use super::Placer;
use crate::estimate::estimate_rows;

#[derive(Debug)]
pub struct Fragment {
    pub statement: Arc<Statement>,
    /// Constants, which the gateway computes and binds.
    pub parameters: Vec<Expr>,
    /// The outermost cards in it whose insides are secret.
    pub secrets: Vec<Arc<Barrier>>,
    /// What it was printed from, if it must be printed again without those insides.
    pub original: Option<Rel>,
    /// The same work done in the gateway, for arguments that the source has no form for.
    pub fallback: Option<Rel>,
    pub rows: f64,
}

impl Table for Fragment {}

impl Fragment {
    pub fn of(plan: &Rel) -> Option<&Fragment> {
        match plan {
            Rel::Scan { table, .. } => table.downcast(),
            _ => None,
        }
    }
}

impl Placer<'_> {
    pub(super) fn fragment(&mut self, plan: &Rel, printed: Printed) -> Result<Rel> {
        let Printed { statement, mut parameters } = printed;
        let mut secrets = Vec::new();
        find_secrets(plan, &mut secrets);
        self.secretly(!secrets.is_empty(), |placer| {
            parameters.iter_mut().try_for_each(|parameter| placer.hoist_independent(parameter))
        })?;
        let mut fallback = None;
        if !statement.accepts(None) {
            self.pushdown = false;
            fallback = Some(self.place(plan.clone())?);
            self.pushdown = true;
        }
        let original = (!secrets.is_empty()).then(|| plan.clone());
        let fragment = Fragment {
            statement: Arc::new(statement),
            parameters,
            secrets,
            original,
            fallback,
            rows: estimate_rows(plan),
        };
        Ok(Rel::scan(Handle(Arc::new(fragment)), plan.columns()))
    }
}

fn find_secrets(plan: &Rel, found: &mut Vec<Arc<Barrier>>) {
    match plan {
        Rel::Barrier { card, .. } if card.secret => found.push(card.clone()),
        _ => {
            plan.inputs().into_iter().for_each(|input| find_secrets(input, found));
            plan.exprs().into_iter().for_each(|expr| expr.plans(&mut |subquery| find_secrets(subquery, found)));
        }
    }
}
