//! Free SQL cards: a query over the model's cards, hidden ones included.

use std::cell::Cell;

use scrim_catalog::FreeSql;
use scrim_sql::{Catalog, Flavor, NodeEnum, Options, Relation, RelationName, Statement};
use scrim_types::{Context, Result, Type};

use super::{CardPlan, Cards, Site, position_of};
use crate::redact::is_harmless;
use crate::resolver::lookup;

impl Cards<'_> {
    pub(super) fn free_sql(&self, site: Site, definition: &FreeSql) -> Result<CardPlan> {
        let (names, context) = (ModelNames::new(self, site), Context::default());
        let bind = || {
            let text = scrim_sql::translate_calcite(&definition.sql)?;
            match &scrim_sql::parse(&text)?[..] {
                [Statement { node: NodeEnum::SelectStmt(select), .. }] => {
                    scrim_sql::bind(select, names.options(&text, &context))
                }
                _ => Err(scrim_types::error!(SYNTAX_ERROR, "it must be one SELECT statement")),
            }
        };
        let bound = bind().map_err(|error| match error.state.code() {
            _ if is_harmless(&error) => error,
            "0A000" => site.unsupported(format!("its SQL cannot be planned: {}", error.message)),
            _ => site.fault(format!("its SQL cannot be planned: {}", error.message)),
        })?;
        if !bound.reusable {
            return Err(site.fault("its SQL has a literal such as 'today'; use CURRENT_DATE or CURRENT_TIMESTAMP"));
        }
        let outputs = bound.query.columns.iter().map(|column| column.name.as_str());
        let key = definition
            .key
            .iter()
            .map(|name| position_of(outputs.clone(), name))
            .collect::<Option<_>>()
            .unwrap_or_default();
        Ok(CardPlan { query: site.guard(bound.query.plan, bound.query.columns, names.met_hidden.get(), true), key })
    }
}

/// The names that a card's own SQL may use.
pub(super) struct ModelNames<'a> {
    cards: &'a Cards<'a>,
    site: Site<'a>,
    met_hidden: Cell<bool>,
}

impl<'a> ModelNames<'a> {
    pub fn new(cards: &'a Cards<'a>, site: Site<'a>) -> Self {
        Self { cards, site, met_hidden: Cell::new(false) }
    }

    pub fn options(&'a self, text: &'a str, context: &'a Context) -> Options<'a> {
        Options { text, catalog: self, context, flavor: Flavor::Hop, parameters: None }
    }
}

impl Catalog for ModelNames<'_> {
    fn database(&self) -> &str {
        ""
    }

    fn relation(&self, name: &RelationName) -> Result<Option<Relation>> {
        let Site { service, model, .. } = self.site;
        let is_own = |schema: &str| {
            ["source", model.name(), &service.name].iter().any(|own| own.to_lowercase() == schema.to_lowercase())
        };
        let found = [false, true].into_iter().find_map(|any_case| lookup(model.model_names(), name.name, any_case));
        let Some(card) = found.filter(|_| name.schema.is_none_or(is_own)) else { return Ok(None) };
        let site = self.site.at(card.id);
        self.met_hidden.set(self.met_hidden.get() || site.is_out_of_sight());
        let CardPlan { query, key } = self.cards.plan(site)?;
        Ok(Some(Relation { schema: service.name.clone(), query, key }))
    }

    fn user_type(&self, _: Option<&str>, _: &str) -> Option<Type> {
        None
    }
}
