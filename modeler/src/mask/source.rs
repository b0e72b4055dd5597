//! What the databases beneath a model say of themselves.

use std::collections::BTreeMap;
use std::sync::Arc;

use scrim_catalog::{Card, Connection, Definition, Model};
use scrim_sources::{Derivations, Sampler, Schema, SchemaTable};
use scrim_types::Result;

pub struct Database {
    pub name: String,
    schema: Schema,
    pub sampler: Sampler,
    pub derivations: Derivations,
}

/// By the name of the connection.
#[derive(Default)]
pub struct Databases(BTreeMap<String, Result<Database>>);

impl Databases {
    pub async fn read(model: &Model) -> Self {
        let mut wanted = BTreeMap::<_, (&Arc<Connection>, bool)>::new();
        for card in model.cards() {
            if let Ok(Definition::Table(table)) = &card.definition {
                wanted.entry(&table.connection.name).or_insert((&table.connection, false)).1 |= table.schema.is_some();
            }
        }
        let mut databases = Self::default();
        for (name, (connection, in_any_database)) in wanted {
            let read = async {
                let schema = Schema::read(connection, in_any_database).await?;
                let derivations = Derivations::read(&schema).await?;
                Ok(Database { name: name.clone(), sampler: Sampler::new(connection), derivations, schema })
            };
            databases.0.insert(name.clone(), read.await);
        }
        databases
    }

    /// `None` unless it is the card of a table that its database lists.
    pub fn table(&self, card: &Card) -> Result<Option<(&Database, &SchemaTable)>> {
        let Ok(Definition::Table(table)) = &card.definition else { return Ok(None) };
        let Some(database) = self.0.get(&table.connection.name) else { return Ok(None) };
        let database = database.as_ref().map_err(Clone::clone)?;
        let position = database.schema.position(table.schema.as_deref(), &table.name);
        Ok(position.map(|position| (database, &database.schema.tables[position])))
    }
}
