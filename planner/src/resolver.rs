//! The names that a client may use: the visible cards of its granted services, and the system catalogs.
//!
//! Hidden cards and other services are never looked at here, so they fail as missing ones do.

use std::cell::Cell;
use std::sync::Arc;

use scrim_catalog::{Card, Names, Service};
use scrim_sql::{Catalog, Relation, RelationName};
use scrim_types::{Error, Result, Type, error};

use crate::cards::{Cards, qualified_name, unservable};
use crate::plan::RowLimits;
use crate::scope::Scope;
use crate::snapshot::Snapshot;
use crate::system;

pub struct Resolver<'a> {
    pub snapshot: &'a Arc<Snapshot>,
    pub cards: &'a Cards<'a>,
    pub scope: &'a Scope,
    limits: Cell<RowLimits>,
}

impl<'a> Resolver<'a> {
    pub fn new(snapshot: &'a Arc<Snapshot>, cards: &'a Cards<'a>, scope: &'a Scope) -> Self {
        Self { snapshot, cards, scope, limits: Cell::default() }
    }

    pub fn limits(&self) -> RowLimits {
        self.limits.get()
    }

    /// `None` is for the statement to infer.
    pub fn parameter_type(&self, oid: u32) -> Result<Option<Type>> {
        match Type::from_oid(oid) {
            _ if oid == 0 => Ok(None),
            Some(Type::Unknown) => Ok(None),
            Some(ty) if !matches!(ty, Type::Pseudo(_)) => Ok(Some(ty)),
            _ => {
                match system::enum_types(self).into_iter().flat_map(|ty| [ty.array_of(), ty]).find(|ty| ty.oid() == oid)
                {
                    Some(ty) => Ok(Some(ty)),
                    None => Err(Error::unsupported(format!("a parameter of the type with OID {oid}"))),
                }
            }
        }
    }

    /// An exact name anywhere on the search path comes before one that differs in case.
    pub fn find_card(&self, name: &RelationName) -> Result<Option<(&'a Service, &'a Card)>> {
        let settings = &self.scope.settings;
        let services: Vec<_> = match name.schema {
            Some(schema) => self.snapshot.service(&settings.rights, schema, name.schema_any_case).into_iter().collect(),
            None => settings
                .search_path
                .iter()
                .filter_map(|schema| self.snapshot.service(&settings.rights, schema, true))
                .collect(),
        };
        for any_case in [false, true].into_iter().take(1 + usize::from(name.any_case)) {
            for &service in &services {
                let model = service
                    .model
                    .as_ref()
                    .map_err(|problem| self.withheld(unservable(problem), &format!("service \"{}\"", service.name)))?;
                if let Some(card) = lookup(model.client_names(), name.name, any_case) {
                    return Ok(Some((service, card)));
                }
            }
        }
        Ok(None)
    }

    /// Why something cannot be served may name files and hidden cards, which is for an admin to read.
    fn withheld(&self, error: Error, what: &str) -> Error {
        if self.scope.settings.rights.admin || crate::redact::is_harmless(&error) {
            return error;
        }
        let refusal = error!(OBJECT_NOT_IN_PREREQUISITE_STATE, "{what} cannot be served");
        let refusal =
            if error.state.code() == "0A000" { Error::new(error.state, refusal.message.clone()) } else { refusal };
        refusal.with_hint("An administrator can see the cause with \"scrim check\".")
    }
}

pub fn lookup<'m>(names: Names<'m>, name: &str, any_case: bool) -> Option<&'m Card> {
    if any_case { names.in_any_case(name) } else { names.exact(name) }
}

impl Catalog for Resolver<'_> {
    fn database(&self) -> &str {
        &self.scope.settings.database
    }

    fn relation(&self, name: &RelationName) -> Result<Option<Relation>> {
        if let Some(relation) = system::relation(self, name)? {
            return Ok(Some(relation));
        }
        let Some((service, card)) = self.find_card(name)? else { return Ok(None) };
        let mut limits = self.limits.get();
        limits.include(service);
        self.limits.set(limits);
        let relation = self.cards.relation(service, card);
        relation.map(Some).map_err(|error| self.withheld(error, &format!("card {}", qualified_name(service, card))))
    }

    fn user_type(&self, schema: Option<&str>, name: &str) -> Option<Type> {
        system::user_type(self, schema, name)
    }
}
