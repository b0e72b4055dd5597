//! Versions without ranks: adjacent instants with equal attributes are one version.
//!
//! The last instant of such a run stands for it. It has the greatest time and knows when the next run starts, so no
//! grouping is needed. The result has the attributes `a0`, `a1` and so on, `sources`, `since` and `until`.

use std::collections::BTreeMap;

use super::Scd2;
use super::rows::LAST_OF_INSTANT;
use crate::datavault::sql::{joined, literal};

impl Scd2 {
    pub(super) fn versions(&self) -> String {
        let (instants, value, order, sources) = match self.inputs.len() {
            1 => {
                let rows = self.numbered(", min(src) OVER w <> max(src) OVER w AS is_mixed");
                (format!("SELECT * FROM ({rows}) r WHERE {LAST_OF_INSTANT}"), "v", "t", self.own_sources())
            }
            inputs => {
                let marks: Vec<_> = (0..inputs).map(|input| (format!("last{input}"), format!("i = {input}"))).collect();
                (self.instants(&marks, |at| format!("last{}", self.mappings[at].input)), "latest", "n", self.labels())
            }
        };
        // Without ranks, each target has one mapping.
        let attributes = joined((0..self.targets.len()).map(|at| format!(", {value}{at} AS a{at}")), "");
        let window = self.window(order);
        let ends = format!(
            "SELECT *, until IS NULL{} AS is_end FROM (SELECT *{attributes} FROM ({instants}) r) r {window}",
            self.differs("lead")
        );
        let runs = format!(
            "SELECT *, lag(until) OVER w AS since, COALESCE(lag(n) OVER w, 0) AS before FROM ({ends}) r WHERE is_end {window}"
        );
        format!("SELECT *, {sources} AS sources FROM ({runs}) e")
    }

    /// The record sources of a run's rows. They are read again only if it has several, and the key has had several.
    fn own_sources(&self) -> String {
        format!(
            "CASE WHEN e.n - e.before > 1 AND (e.is_mixed OR e.src IS NULL) \
             THEN (SELECT string_agg(DISTINCT r.src, ', ' ORDER BY r.src) FROM ({}) r \
             WHERE r.k = e.k{} AND r.t <= e.t AND (e.since IS NULL OR r.t >= e.since)) ELSE e.src END",
            self.rows(),
            if self.has_driving_key { " AND r.d IS NOT DISTINCT FROM e.d" } else { "" }
        )
    }

    /// The labels of the inputs that have a row in the run.
    fn labels(&self) -> String {
        let mut tests: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (number, input) in self.inputs.iter().enumerate() {
            tests.entry(&input.label).or_default().push(format!("last{number} > before"));
        }
        let part = |(label, tests): (&String, Vec<String>)| {
            format!("CASE WHEN {} THEN {} ELSE '' END", tests.join(" OR "), literal(&format!(", {label}")))
        };
        format!("substr({}, 3)", joined(tests.into_iter().map(part), " || "))
    }
}
