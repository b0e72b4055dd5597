//! Writes the operands of comparisons and calls, each under the collation that the plan asks for.

use scrim_functions::{Body, Call};
use scrim_types::{Collation, Type};

use super::collations::{DEFAULT, Use, under};
use super::dialect::Postgres;
use crate::dialect::{Purpose, Term};

/// They find a text by its start, which an index in the column's own collation may serve.
const PREFIX_SEARCHES: [&str; 3] = ["~~", "^@", "starts_with"];

impl Postgres {
    /// The name of the collation under which `terms` are to be compared.
    fn collation_for(&self, terms: &[&Term], purpose: Use) -> Option<&str> {
        let wanted = terms.iter().find_map(|term| term.collation.as_ref()).unwrap_or(Collation::c());
        self.name_for(&wanted.folding_case(false), terms.iter().copied(), purpose)
    }

    fn name_for<'t>(
        &self,
        wanted: &Collation,
        terms: impl IntoIterator<Item = &'t Term>,
        purpose: Use,
    ) -> Option<&str> {
        self.collations.choose(wanted, purpose, terms.into_iter().find_map(|term| term.indexed_in.as_deref()))
    }

    /// The terms in the form in which the source compares them with each other.
    pub(super) fn keys(&self, terms: &[&Term], purpose: Purpose) -> Option<Vec<String>> {
        if !terms.iter().all(|term| self.knows(&term.ty)) {
            return None;
        }
        // A key of a group must be written as the select list has it.
        if !terms[0].ty.holds_text() || purpose == Purpose::Grouping && terms[0].collation.is_none() {
            return Some(terms.iter().map(|term| term.sql.clone()).collect());
        }
        let purpose = match purpose {
            Purpose::Equality if terms.iter().all(|term| term.collation.is_none()) => Use::Equality,
            Purpose::Letters => Use::Letters,
            _ => Use::Order,
        };
        let name = self.collation_for(terms, purpose)?;
        let folds_case = terms.iter().any(|term| term.collation.as_ref().is_some_and(Collation::folds_case));
        let key = |term: &&Term| match (&self.collations.citext, term.ty.element_ref()) {
            // `citext` folds case, and `jsonb` orders its strings, by the default alone.
            _ if name != DEFAULT && (folds_case || !term.ty.is_collatable()) => None,
            _ if !folds_case => Some(under(&term.sql, name)),
            (Some(schema), element) => Some(format!("({}::{schema}.citext{})", term.sql, element.map_or("", |_| "[]"))),
            (None, _) => None,
        };
        terms.iter().map(key).collect()
    }

    /// The arguments of a call, and the name of the collation that they are in.
    pub(super) fn arguments(&self, call: &Call, args: &[Term]) -> Option<(Vec<String>, &str)> {
        let collation = match call.function.body {
            _ if !call.args.iter().any(Type::is_collatable) => DEFAULT,
            Body::Aggregate(_) if call.function.collated => self.name_for(&call.collation, args, Use::Order)?,
            _ if call.function.collated => self.name_for(&call.collation, args, Use::Letters)?,
            _ if PREFIX_SEARCHES.contains(&call.function.name) => self.name_for(Collation::c(), args, Use::Equality)?,
            _ if call.function.name == "width_bucket" => self.name_for(Collation::c(), args, Use::Order)?,
            _ => DEFAULT,
        };
        let collated = |arg: &Term| if arg.ty.is_collatable() { under(&arg.sql, collation) } else { arg.sql.clone() };
        let mut list: Vec<_> = args.iter().map(collated).collect();
        if let Some(last) = list.last_mut().filter(|_| call.spread) {
            last.insert_str(0, "VARIADIC ");
        }
        Some((list, collation))
    }
}
