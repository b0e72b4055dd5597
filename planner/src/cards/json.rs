//! JSON cards: fields taken from a document in a column of the parent, beside some of the parent's own.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, ready};
use scrim_catalog::{HopType, JsonField, JsonSource, Trim};
use scrim_formats::{Converter, Extraction, Format, JsonPath, sql_type};
use scrim_sql::plan::{Column, Extended, Extender, Extension, Handle, Rel};
use scrim_sql::{OutputColumn, Query};
use scrim_types::{Batch, Builder, Error, Reader, Result, Type, Value};

use super::{CardPlan, Cards, Site, position_of};
use crate::redact::Blame;

impl Cards<'_> {
    pub(super) fn json(&self, site: Site, source: &JsonSource) -> Result<CardPlan> {
        let passed = source.fields.iter().filter_map(|field| match field {
            JsonField::PassThrough { parent_column } => Some(parent_column.as_str()),
            JsonField::Extracted { .. } => None,
        });
        let parent_site = site.at(source.parent);
        let (parent, secret) = self.parent(parent_site, passed.chain([source.document_column.as_str()]))?;
        let (own, names) =
            (parent.query.plan.columns(), parent.query.columns.iter().map(|column| column.name.as_str()));
        let find = |name: &str| {
            position_of(names.clone(), name)
                .ok_or_else(|| site.fault(format!("column \"{name}\" is not on its parent")))
        };

        let (mut paths, mut fields, mut added, mut values, mut outputs) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (column, field) in site.card.columns.iter().zip(&source.fields) {
            let (value, typmod) = match field {
                JsonField::PassThrough { parent_column } => {
                    find(parent_column).map(|at| (own[at].expr(), parent.query.columns[at].typmod))?
                }
                JsonField::Extracted { path, conversion, trim, repeated } => {
                    let blame = |reason: String| site.fault(format!("field \"{}\": {reason}", column.name));
                    let format = Format { conversion: conversion.clone(), ..Format::default() };
                    let converter = Converter::new(HopType::String, column.hop_type, &format).map_err(blame)?;
                    let result = Column::fresh(sql_type(column.hop_type));
                    paths.push(JsonPath::parse(path).map_err(blame)?);
                    added.push((fields.len(), result.clone()));
                    fields.push(Field {
                        blame: site.blame(&column.name),
                        hop_type: column.hop_type,
                        converter,
                        trim: *trim,
                        repeated: *repeated,
                    });
                    (result.expr(), -1)
                }
            };
            outputs.push(OutputColumn { typmod, ..OutputColumn::new(&column.name, value.ty.clone()) });
            values.push(value);
        }
        let document = match own[find(&source.document_column)?].expr() {
            bytes if bytes.ty == Type::Bytea => bytes,
            other => other.cast(&Type::Text),
        };
        let extraction = Extraction {
            paths,
            ignore_missing_path: source.ignore_missing_path,
            leaf_to_null: source.default_path_leaf_to_null,
        };
        let extender =
            Handle(Arc::new(JsonFields { extraction, fields, document: document.ty.clone(), blame: site.blame("") })
                as Arc<dyn Extender>);
        let plan = Rel::Extend { input: Box::new(parent.query.plan), args: vec![document], extender, columns: added }
            .compute(values);
        let query = if secret { site.guard(plan, outputs, true, false) } else { Query { plan, columns: outputs } };
        Ok(CardPlan { query, key: site.card.key() })
    }
}

#[derive(Debug)]
struct JsonFields {
    extraction: Extraction,
    /// One for each path.
    fields: Vec<Field>,
    document: Type,
    blame: Blame,
}

#[derive(Debug)]
struct Field {
    blame: Blame,
    hop_type: HopType,
    converter: Converter,
    trim: Trim,
    repeated: bool,
}

impl Extender for JsonFields {
    fn name(&self) -> &'static str {
        "Extract JSON"
    }

    fn is_one_for_one(&self) -> bool {
        self.extraction.is_one_for_one()
    }

    fn reads_earlier_rows(&self) -> bool {
        self.fields.iter().any(|field| field.repeated)
    }

    fn start(self: Arc<Self>, wanted: Vec<usize>) -> Box<dyn Extension> {
        Box::new(Extracting { card: self, previous: vec![Value::Null; wanted.len()], wanted })
    }
}

struct Extracting {
    card: Arc<JsonFields>,
    wanted: Vec<usize>,
    /// The last value of each field that repeats.
    previous: Vec<Value>,
}

impl Extension for Extracting {
    fn extend(&mut self, args: Batch) -> BoxFuture<'_, Result<Extended>> {
        ready(self.extract(&args)).boxed()
    }
}

impl Extracting {
    fn extract(&mut self, args: &Batch) -> Result<Extended> {
        let JsonFields { extraction, fields, document, blame } = &*self.card;
        let mut builders: Vec<_> =
            self.wanted.iter().map(|&field| Builder::new(&sql_type(fields[field].hop_type), args.rows)).collect();
        let (documents, mut slot, mut origins) =
            (Reader::new(document, &args.columns[0])?, Value::Null, Vec::with_capacity(args.rows));
        for row in 0..args.rows {
            documents.read_into(row, &mut slot)?;
            let text = match &slot {
                Value::Bytes(bytes) => {
                    Some(scrim_types::utf8(bytes).map_err(|_| blame.error("the document is not UTF-8"))?)
                }
                other => other.as_text(),
            };
            let found = extraction.rows(text, &self.wanted);
            let (columns, rows) =
                found.map_err(|(field, reason)| field.map_or(blame, |field| &fields[field].blame).error(reason))?;
            origins.resize(origins.len() + rows, row);
            for (((matches, builder), previous), &field) in
                columns.into_iter().zip(&mut builders).zip(&mut self.previous).zip(&self.wanted)
            {
                matches.into_iter().try_for_each(|found| fields[field].push(found, builder, previous))?;
            }
        }
        let columns = builders.iter_mut().map(Builder::finish).collect();
        Ok(Extended { origins: (origins.len() != args.rows).then_some(origins), columns })
    }
}

impl Field {
    fn push(
        &self,
        found: Option<scrim_formats::Match>,
        builder: &mut Builder,
        previous: &mut Value,
    ) -> Result<(), Error> {
        let value = found.map_or(Some(Value::Null), |found| found.convert(&self.converter, self.trim));
        let value = value.ok_or_else(|| self.blame.unconvertible(self.hop_type))?;
        if !self.repeated || !value.is_null() {
            *previous = value;
        }
        builder.push(previous)
    }
}
