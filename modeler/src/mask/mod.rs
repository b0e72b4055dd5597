//! Proposes masks for the columns that clients can read and that look personal.
//!
//! 1. `personal` judges each column by its name and by a `sample`, which is never printed or written.
//! 2. `copies` and `spread` carry each finding to the columns that hold the same values, so that none is a way around
//!    the mask and joins still hold.
//! 3. `write` puts a masking card in the place of each card concerned.

mod copies;
mod personal;
mod sample;
mod spread;
mod write;

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use personal::{Personal, Token};
use scrim_catalog::{Card, CardKind, Column, Definition, HopType, Model, Service};
use scrim_planner::{CardSources, Inspector, card_sources};
use scrim_types::Type;

use crate::document::Document;
use crate::{Progress, Proposal, choose_service, columns, run_all, unmasked};

const PATTERNS: &str = "masking-pattern";

pub struct Request {
    pub service: Option<String>,
    /// With 0, columns are judged by name alone.
    pub sample_rows: u32,
    /// Each a card's name, or that and a dot and a column's.
    pub skipped: Vec<String>,
    /// Each a card's name, a dot and a column's, to be masked whatever it looks like.
    pub added: Vec<String>,
}

/// A card that clients can read.
struct Subject<'a> {
    sources: &'a CardSources<'a>,
    fields: Vec<Field>,
}

struct Field {
    column: Column,
    token: Token,
    /// The pattern that it has, or that it gets from a card beneath.
    masked_by: Option<String>,
    finding: Option<Finding>,
    /// Some of its distinct values, before any masking card of its own.
    values: Vec<String>,
}

#[derive(Clone)]
struct Finding {
    kind: Personal,
    reason: String,
    pattern: String,
}

pub async fn propose(inspector: &Inspector, request: &Request, progress: Progress<'_>) -> Result<Proposal> {
    let project = inspector.project();
    let (service, model) = choose_service(project, request.service.as_deref())?;
    let mut sources = card_sources(project);
    sources.retain(|sources| sources.service.name == service.name);
    let names = model.client_names();
    let is_served = |it: &&CardSources| {
        it.card.definition.is_ok() && names.is_listed(it.card) && !request.skipped.contains(&it.card.name)
    };
    let served: Vec<_> = sources.iter().filter(is_served).collect();
    let steps = served.iter().map(|sources| examine(inspector, service, sources, request.sample_rows)).collect();

    let (mut proposal, mut subjects) = (Proposal::default(), Vec::new());
    let unseen = crate::broken_cards(names.listed().filter(|card| !request.skipped.contains(&card.name)));
    proposal.failures.extend(unseen.map(|broken| format!("not looked at are the {broken}")));
    for (sources, (fields, failure)) in served.iter().zip(run_all(steps, progress).await) {
        if let Some(error) = failure {
            ensure!(!crate::is_unreachable(&error), "{error}; --sample 0 judges by name alone");
            proposal.failures.push(format!("{}: its rows could not be sampled: {error}", sources.card.name));
        }
        subjects.push(Subject { sources, fields });
    }
    add_named(&mut subjects, request)?;
    skip_named(&mut subjects, model, request)?;
    let mut views = Vec::new();
    if request.sample_rows > 0 {
        match copies::look_up_views(inspector, service, &mut subjects).await {
            Ok(found) => views = found,
            Err(error) => proposal.failures.push(format!("the source's views could not be looked into: {error}")),
        }
        copies::find(&mut subjects);
        skip_named(&mut subjects, model, request)?;
    }
    spread::spread(&mut subjects, &sources, model);
    skip_named(&mut subjects, model, request)?;
    subjects.iter_mut().for_each(|subject| leave_to_policy(inspector, subject, &mut proposal));
    spread::drop_inherited(&mut subjects, model);
    let views = Vec::from_iter(views.into_iter().map(|at| subjects[at].sources.card.name.clone())).join(", ");
    subjects.retain(|subject| subject.findings().next().is_some());
    if !subjects.is_empty() && !views.is_empty() {
        proposal.notes.push(format!("a view at the source can show what it computes from a masked column: {views}"));
    }

    let (known, mut needed) = (project.metadata_files(PATTERNS)?, BTreeSet::new());
    for subject in &subjects {
        for (column, Finding { kind, reason, pattern }) in subject.findings() {
            let card = &subject.sources.card.name;
            proposal.changes.push(format!("{card}.{}: {}, {reason} -> {pattern}", column.name, kind.describe()));
            needed.extend(Some(pattern).filter(|&name| !known.contains_key(name)));
        }
    }
    for name in needed {
        let file = project.new_metadata_folder(PATTERNS)?.join(format!("{name}.json"));
        proposal.write_json(file, personal::pattern_file(name), false);
    }
    if !subjects.is_empty() {
        let mut document = Document::read(model.file())?;
        write::write(&mut document.root, model, &subjects, &mut proposal.notes)?;
        proposal.write_model(model.file(), document);
    }
    Ok(proposal)
}

impl Subject<'_> {
    fn findings(&self) -> impl Iterator<Item = (&Column, &Finding)> {
        self.fields.iter().filter_map(|field| Some((&field.column, field.finding.as_ref()?)))
    }
}

impl Field {
    fn is_open(&self) -> bool {
        self.masked_by.is_none() && self.finding.is_none()
    }

    /// Its finding takes the pattern of another column, if both hold the same sort of token.
    fn share_pattern(&mut self, pattern: &str, token: Token) {
        if let Some(finding) = self.finding.as_mut().filter(|_| self.token == token && token != Token::None) {
            pattern.clone_into(&mut finding.pattern);
        }
    }

    fn find(&mut self, kind: Personal, reason: String) {
        self.finding = Some(Finding { kind, reason, pattern: kind.pattern(self.token).to_owned() });
    }
}

/// The card's fields, judged as far as that was possible, and what stood in the way.
async fn examine(
    inspector: &Inspector,
    service: &Service,
    sources: &CardSources<'_>,
    rows: u32,
) -> (Vec<Field>, Option<scrim_types::Error>) {
    let card = sources.card;
    let declared = match columns::declared(inspector, service, card).await {
        Ok(declared) => declared,
        Err(error) => return (Vec::new(), Some(error)),
    };
    let planned = if rows == 0 { Ok(Vec::new()) } else { inspector.columns(service, card).await };
    let type_of = |position: usize| planned.as_ref().ok().and_then(|planned| planned.get(position)).map(|it| &it.ty);
    let mut fields: Vec<_> =
        declared.into_iter().enumerate().map(|(at, column)| field(sources, at, column, type_of(at))).collect();
    let failure = match planned {
        Ok(_) if rows > 0 => sample::judge(inspector, service, unmasked(sources.model, card), &mut fields, rows).await,
        planned => planned.map(drop),
    };
    (fields, failure.err())
}

/// `ty` is the type that it has at the source, if that was asked.
fn field(sources: &CardSources, position: usize, column: Column, ty: Option<&Type>) -> Field {
    let card = sources.card;
    let traces = sources.of(&column.name);
    let masked_by = match &card.definition {
        Ok(Definition::Masking(masking)) => masking.patterns[position].as_ref().and_then(|it| it.file.file_stem()),
        _ => None,
    };
    let is_masked_beneath = !traces.is_empty() && traces.iter().all(|trace| trace.is_masked);
    let masked_by = masked_by.map(|name| name.to_string_lossy().into_owned()).or(is_masked_beneath.then(String::new));
    let is_plain_text = ty.map_or_else(|| !column.source_type.starts_with(['_', 'j', 'u']), columns::is_text);
    let published = card.type_mappings.apply(&column).hop_type;
    let token = match column.hop_type.or_string() {
        // A token would not convert.
        own if own != published.or_string() => Token::None,
        HopType::String if is_plain_text => Token::Text,
        HopType::Integer => Token::Number,
        _ => Token::None,
    };
    let kind = Personal::by_name(&card.name, &column.name).filter(|kind| match column.hop_type {
        HopType::Boolean => false,
        HopType::Date | HopType::Timestamp => *kind == Personal::BirthDate,
        _ => true,
    });
    let mut field = Field { column, token, masked_by, finding: None, values: Vec::new() };
    if let (Some(kind), None) = (kind, &field.masked_by) {
        field.find(kind, "by its name".to_owned());
    }
    field
}

fn add_named(subjects: &mut [Subject], request: &Request) -> Result<()> {
    for name in &request.added {
        let mut fields = subjects.iter_mut().flat_map(|subject| {
            let card = subject.sources.card;
            subject.fields.iter_mut().filter(move |field| is_named(name, card, &field.column))
        });
        match fields.next() {
            Some(field @ Field { masked_by: None, finding: None, .. }) => {
                field.find(Personal::Named, "as asked".to_owned())
            }
            Some(_) => {}
            None => anyhow::bail!("no visible card has the column {name:?}; write CARD.COLUMN"),
        }
    }
    Ok(())
}

fn skip_named(subjects: &mut [Subject], model: &Model, request: &Request) -> Result<()> {
    for name in request.skipped.iter().filter(|name| model.model_names().exact(name).is_none()) {
        let mut is_known = false;
        for Subject { sources, fields } in subjects.iter_mut() {
            for field in fields.iter_mut().filter(|field| is_named(name, sources.card, &field.column)) {
                (field.finding, is_known) = (None, true);
            }
        }
        ensure!(is_known, "there is no visible card or column {name:?} to skip; write CARD or CARD.COLUMN");
    }
    Ok(())
}

/// Either name may have a dot of its own.
fn is_named(name: &str, card: &Card, column: &Column) -> bool {
    name.strip_prefix(&card.name).and_then(|rest| rest.strip_prefix('.')) == Some(&column.name)
}

/// A policy that names the card would pass to the masking card with the name, and no longer hold for what else reads
/// the card.
fn leave_to_policy(inspector: &Inspector, subject: &mut Subject, proposal: &mut Proposal) {
    let (policy, CardSources { model, card, .. }) = (inspector.project().policy(), subject.sources);
    let masks = policy.restrictions(&Default::default(), model, card).masks;
    for field in
        subject.fields.iter_mut().filter(|field| masks.iter().any(|(mask, _)| mask.column == field.column.name))
    {
        field.finding = None;
    }
    let mut named = policy.filters().iter().map(|it| &it.subject).chain(policy.masks().iter().map(|it| &it.subject));
    if card.kind != CardKind::Masking && named.any(|it| std::ptr::eq(it.card(), *card)) {
        for Field { column, finding, .. } in &mut subject.fields {
            proposal.failures.extend(finding.take().map(|Finding { kind, reason, .. }| {
                let remedy = "scrim.toml has a policy on the card, so add the mask there";
                format!("{}.{}: {}, {reason}, but {remedy}", card.name, column.name, kind.describe())
            }));
        }
    }
}
