//! Finds the types, operators and functions that only the statement's sources have.
//!
//! They are tried after the gateway's own, so nothing that a source defines changes what a built-in name means.

use std::sync::Arc;

use scrim_functions::{Coercion, can_cast};
use scrim_types::{Category, Error, Result, SqlState, Type, bail};

use super::Binder;
use crate::plan::{Expr, Op, Rel, Routine, SourceCast};

impl Binder<'_> {
    pub(super) fn learn_vocabularies(&mut self, relation: &Rel) {
        relation.any(&mut |rel| {
            if let Rel::Scan { table, .. } = rel
                && let Some(vocabulary) = table.vocabulary()
                && !self.vocabularies.iter().any(|known| Arc::ptr_eq(known, vocabulary))
            {
                self.vocabularies.push(vocabulary.clone());
            }
            false
        });
    }

    pub(super) fn opaque_type(&self, name: &str) -> Option<Type> {
        let mut types = self.vocabularies.iter().flat_map(|vocabulary| &vocabulary.types);
        types.find(|ty| matches!(ty, Type::Opaque(it) if it.name == name)).cloned()
    }

    pub(super) fn source_cast(&self, from: &Type, to: &Type) -> Option<&SourceCast> {
        self.vocabularies.iter().flat_map(|it| &it.casts).find(|cast| cast.from == *from && cast.to == *to)
    }

    /// `unresolved` is what the gateway's own table said of the name, and is the error if no source knows better.
    pub(super) fn source_routine(
        &mut self,
        name: &str,
        is_operator: bool,
        args: Vec<Expr>,
        unresolved: Error,
    ) -> Result<Expr> {
        if unresolved.state != SqlState::UNDEFINED_FUNCTION {
            return Err(unresolved);
        }
        let types = Expr::types(&args);
        let all = self.vocabularies.iter().flat_map(|vocabulary| &vocabulary.routines);
        let mut candidates: Vec<_> = all
            .filter(|routine| routine.name == name && routine.is_operator == is_operator)
            .filter_map(|routine| Some((self.fit(routine, &types)?, routine)))
            .collect();
        candidates.sort_by_key(|(fit, _)| std::cmp::Reverse(*fit));
        let Some(&(best, routine)) = candidates.first() else { return Err(unresolved) };
        if candidates.iter().any(|(fit, other)| *fit == best && other.args != routine.args) {
            bail!(
                AMBIGUOUS_FUNCTION,
                "{name} is not unique for these arguments: cast them to the types that are meant"
            );
        }
        let routine = routine.clone();
        let args = args.into_iter().zip(&routine.args).map(|(arg, ty)| self.coerce(arg, ty)).collect::<Result<_>>()?;
        Ok(Expr::new(Op::AtSource(routine.clone()), args, routine.returns.clone()))
    }

    /// How well a routine fits, by PostgreSQL's rules in their order. `None` if it cannot take the arguments.
    fn fit(&self, routine: &Routine, given: &[Type]) -> Option<[usize; 4]> {
        let pairs = || given.iter().zip(&routine.args);
        let takes = |(from, to): (&Type, &Type)| {
            can_cast(from, to, Coercion::Implicit) || self.source_cast(from, to).is_some_and(|cast| cast.is_implicit)
        };
        let counts = routine.args.len() - routine.optional..=routine.args.len();
        if !counts.contains(&given.len()) || !pairs().all(takes) {
            return None;
        }
        // An operator's untyped literal is first taken to be of the type beside it.
        let is_exact = |(from, to): &(&Type, &Type)| {
            from == to || routine.is_operator && **from == Type::Unknown && given.contains(to)
        };
        let is_untyped = |(from, _): &(&Type, &Type)| **from == Type::Unknown;
        Some([
            pairs().filter(is_exact).count(),
            pairs().filter(|(from, to)| from != to && from.category() == to.category() && to.is_preferred()).count(),
            pairs().filter(is_untyped).filter(|(_, to)| to.category() == Category::String).count(),
            pairs().filter(is_untyped).filter(|(_, to)| to.is_preferred()).count(),
        ])
    }
}
