//! Columns that hold the same values: copies of one source column, and the two ends of a relationship.

use std::collections::{HashMap, HashSet};

use scrim_catalog::{Card, CardKind, Definition, Model};
use scrim_planner::{CardSources, ColumnSource};

use super::write::must_keep_name;
use super::{Field, Subject};

/// A table, a column, and the JsonPaths into it. A column with no such source stands for itself, under its card.
type Origin<'a> = (String, String, Vec<&'a str>);

/// Disjoint sets of origins.
#[derive(Default)]
struct Groups<'a> {
    numbers: HashMap<Origin<'a>, usize>,
    leaders: Vec<usize>,
}

impl<'a> Groups<'a> {
    /// The group of a card's column, which joins those of all that it copies.
    fn of(&mut self, card: &CardSources<'a>, column: &str) -> usize {
        let own = self.number((format!("card {}", card.card.id.index()), column.to_lowercase(), Vec::new()));
        for origin in card.of(column).iter().filter(|source| source.is_copy).filter_map(origin) {
            let other = self.number(origin);
            self.join(own, other);
        }
        own
    }

    fn number(&mut self, origin: Origin<'a>) -> usize {
        let next = self.leaders.len();
        let number = *self.numbers.entry(origin).or_insert(next);
        self.leaders.extend((number == next).then_some(next));
        number
    }

    fn leader(&mut self, mut number: usize) -> usize {
        while self.leaders[number] != number {
            self.leaders[number] = self.leaders[self.leaders[number]];
            number = self.leaders[number];
        }
        number
    }

    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.leader(a), self.leader(b));
        self.leaders[a] = b;
    }
}

fn origin<'a>(source: &ColumnSource<'a>) -> Option<Origin<'a>> {
    Some((source.table.clone(), source.column.clone()?, source.json_paths.clone()))
}

/// Gives all the unmasked columns of a group one kind of finding, and with it one pattern. `cards` are all the model's.
pub fn spread(subjects: &mut [Subject], cards: &[CardSources], model: &Model) {
    let mut groups = Groups::default();
    for relationship in model.relationships() {
        let (child, parent) = (&relationship.child, &relationship.parent);
        for (own, other) in child.columns.iter().zip(&parent.columns) {
            let (own, other) =
                (groups.of(&cards[child.card.index()], own), groups.of(&cards[parent.card.index()], other));
            groups.join(own, other);
        }
    }
    let mut members: Vec<(usize, &str, &mut Field)> = Vec::new();
    for Subject { sources, fields } in subjects {
        let card = &cards[sources.card.id.index()];
        members.extend(
            fields.iter_mut().map(|field| (groups.of(card, &field.column.name), card.card.name.as_str(), field)),
        );
    }
    members.iter_mut().for_each(|member| member.0 = groups.leader(member.0));
    members.sort_by_key(|member| member.0);
    for group in members.chunk_by_mut(|a, b| a.0 == b.0) {
        let found =
            group.iter().filter_map(|(_, card, field)| Some((field.finding.as_ref()?.kind, card, &field.column.name)));
        let Some((kind, card, column)) = found.min_by_key(|found| found.0) else { continue };
        let reason = format!("as {card}.{column} is");
        // Joins to a column that is masked already hold only under its own pattern.
        let given = group
            .iter()
            .find_map(|(.., field)| Some((field.masked_by.clone().filter(|it| !it.is_empty())?, field.token)));
        for (.., field) in group.iter_mut().filter(|(.., field)| field.masked_by.is_none()) {
            let own = field.finding.take().filter(|own| own.kind == kind);
            field.find(kind, own.map_or(reason.clone(), |own| own.reason));
            given.iter().for_each(|(pattern, token)| field.share_pattern(pattern, *token));
        }
    }
}

/// Drops the findings on values that will arrive masked. A second mask would turn a token into another, and break
/// its joins.
pub fn drop_inherited(subjects: &mut [Subject], model: &Model) {
    let mut masked = HashSet::new();
    // Such an alias goes on meaning the raw card.
    let keeps_alias =
        |card: &Card| card.kind == CardKind::Query && card.alias().is_some() && must_keep_name(model, card);
    for subject in subjects.iter().filter(|subject| !keeps_alias(subject.sources.card)) {
        let sources = subject.findings().flat_map(|(column, _)| subject.sources.of(&column.name));
        masked.extend(sources.filter_map(origin).map(|origin| (subject.sources.card.name.as_str(), origin)));
    }
    let card = |name: &str| model.model_names().exact(name);
    // Free SQL goes by name, and so finds the new masking card. Any other card keeps reading the one beneath.
    let reads_mask = |step: &[&str]| {
        card(step[0]).is_some_and(|read| read.kind == CardKind::Masking)
            || card(step[1]).is_some_and(|reader| matches!(reader.definition, Ok(Definition::FreeSql(_))))
    };
    let arrives_masked = |source: &ColumnSource| {
        let passes_mask = |origin: Origin| {
            source.path.windows(2).any(|step| masked.contains(&(step[0], origin.clone())) && reads_mask(step))
        };
        source.is_masked || origin(source).is_some_and(passes_mask)
    };
    for Subject { sources, fields } in subjects {
        for field in fields {
            let traces = sources.of(&field.column.name);
            field.finding.take_if(|_| !traces.is_empty() && traces.iter().all(arrives_masked));
        }
    }
}
