//! The schemas, cards and columns that a user's catalogs list.

use std::sync::Arc;

use scrim_catalog::{Card, CardKind, Service};
use scrim_sources::Description;
use scrim_sql::OutputColumn;

use crate::cards::Cards;
use crate::resolver::Resolver;

pub struct Listing {
    pub schemas: Vec<Schema>,
    descriptions: Vec<Arc<Description>>,
}

pub struct Schema {
    pub name: String,
    pub relations: Vec<Relation>,
}

pub struct Relation {
    pub name: String,
    pub is_table: bool,
    pub columns: Vec<OutputColumn>,
}

impl Listing {
    pub fn of(resolver: &Resolver) -> Arc<Self> {
        let Resolver { snapshot, cards, scope, .. } = resolver;
        let services: Vec<_> = snapshot.services(&scope.settings.rights).collect();
        let names: Vec<_> = services.iter().map(|service| service.name.clone()).collect();
        if let Some(known) = snapshot
            .listings
            .get(&names)
            .filter(|known| known.descriptions.iter().all(|description| description.is_current()))
        {
            cards.rest_on(known.descriptions.iter().cloned());
            return known;
        }
        let schemas = services.into_iter().map(|service| Schema::of(service, cards)).collect();
        let listing = Arc::new(Self { schemas, descriptions: cards.descriptions() });
        if cards.undescribed().is_empty() {
            snapshot.listings.insert(names, listing.clone());
        }
        listing
    }
}

impl Schema {
    fn of(service: &Service, cards: &Cards) -> Self {
        let listed = service
            .model
            .iter()
            .filter(|_| service.allow_schema_metadata)
            .flat_map(|model| model.client_names().listed());
        Self { name: service.name.clone(), relations: listed.map(|card| Relation::of(service, card, cards)).collect() }
    }
}

impl Relation {
    /// A card that cannot be served now, as when its source is down, is listed as the model declares it.
    fn of(service: &Service, card: &Card, cards: &Cards) -> Self {
        let declared = || {
            card.columns
                .iter()
                .map(|column| OutputColumn::new(&column.name, scrim_formats::sql_type(column.hop_type)))
                .collect()
        };
        let columns = cards.relation(service, card).map_or_else(|_| declared(), |relation| relation.query.columns);
        Self { name: card.name.clone(), is_table: card.kind == CardKind::Table, columns }
    }
}
