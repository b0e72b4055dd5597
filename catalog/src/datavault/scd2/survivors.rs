//! Versions with ranks: at each instant, each attribute comes from the best source that has something to say.
//!
//! The first instant of a run of equal results stands for it. The result has the columns that `versions` gives.

use super::Scd2;
use crate::datavault::sql::{joined, literal};

impl Scd2 {
    pub(super) fn survivors(&self) -> String {
        let mut marks = Vec::new();
        for input in 0..self.inputs.len() {
            marks.push((format!("last{input}"), format!("i = {input}")));
            marks.extend(["delete", "seed"].map(|op| (format!("{op}{input}"), format!("i = {input} AND op = '{op}'"))));
        }
        for (at, mapping) in self.mappings.iter().enumerate() {
            let sent = if mapping.present_flag.is_some() { format!(" AND sent{at}") } else { String::new() };
            marks.push((format!("said{at}"), format!("i = {} AND op <> 'delete'{sent}", mapping.input)));
        }
        // A mapping is known by its place in this order, so the least of the winners is the version's source.
        let mut ranked: Vec<_> = (0..self.mappings.len()).collect();
        ranked.sort_by_key(|&at| (self.mappings[at].rank.unwrap_or(u32::MAX), self.mappings[at].target));
        let arms = |target: Option<usize>, arm: &dyn Fn(usize, usize) -> String| {
            let own =
                ranked.iter().enumerate().filter(|&(_, &at)| target.is_none_or(|it| it == self.mappings[at].target));
            joined(own.map(|(place, &at)| arm(place, at)), " ")
        };
        let (mut winners, mut attributes) = (String::new(), String::new());
        for target in 0..self.targets.len() {
            let places = arms(Some(target), &|place, at| format!("WHEN {} THEN {place}", self.wins(at)));
            winners += &format!(", CASE {places} END AS winner{target}");
            let values = arms(Some(target), &|place, at| format!("WHEN winner{target} = {place} THEN latest{at}"));
            attributes += &format!(", CASE {values} END AS a{target}");
        }
        let best = joined((0..self.targets.len()).map(|target| format!("winner{target}")), ", ");
        let label = |at: usize| literal(&self.inputs[self.mappings[at].input].label);
        let labels = arms(None, &|place, at| format!("WHEN best = {place} THEN {}", label(at)));

        let (instants, window) = (self.instants(&marks, |at| format!("said{at}")), self.window("n"));
        let results =
            format!("SELECT *{attributes}, LEAST({best}) AS best FROM (SELECT *{winners} FROM ({instants}) r) r");
        let starts =
            format!("SELECT *, lag(n) OVER w IS NULL{} AS is_start FROM ({results}) r {window}", self.differs("lag"));
        let kept = ["k", "t"].map(String::from).into_iter().chain(self.has_driving_key.then(|| "d".into()));
        let kept = kept.chain(self.map.is_some().then(|| "raw, preferred, rule".into()));
        format!(
            "SELECT {}, CASE {labels} END AS sources, CASE WHEN lag(n) OVER w IS NOT NULL THEN t END AS since, \
             lead(t) OVER w AS until FROM ({starts}) r WHERE is_start {window}",
            joined(kept.chain((0..self.targets.len()).map(|at| format!("a{at}"))), ", ")
        )
    }

    /// Whether the mapping's input has sent the field since it was last withdrawn.
    fn has_spoken(&self, at: usize) -> String {
        format!("COALESCE(said{at}, 0) > COALESCE(delete{}, 0)", self.mappings[at].input)
    }

    fn is_seed(&self, at: usize) -> String {
        match self.mappings[at].input {
            input if self.inputs[input].operation == "seed" => "true".into(),
            input => format!("COALESCE(seed{input} = last{input}, false)"),
        }
    }

    /// Whether the mapping decides its attribute, if none of a better rank does.
    fn wins(&self, at: usize) -> String {
        let mapping = &self.mappings[at];
        let rivals = (0..self.mappings.len()).filter(|&other| self.mappings[other].target == mapping.target);
        let has_value = |at| format!("{} AND NOT {} AND latest{at} IS NOT NULL", self.has_spoken(at), self.is_seed(at));
        // A NULL that is flagged as sent clears the attribute. A seed only fills a gap.
        let null_counts = match (mapping.present_flag.is_some(), mapping.inherits_nulls) {
            (true, _) => "true".into(),
            (false, true) => "false".into(),
            (false, false) => format!("NOT {}", self.is_seed(at)),
        };
        format!(
            "{} AND CASE WHEN latest{at} IS NULL THEN {null_counts} ELSE NOT ({} AND ({})) END",
            self.has_spoken(at),
            self.is_seed(at),
            joined(rivals.map(has_value), " OR ")
        )
    }
}
