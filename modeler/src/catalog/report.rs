//! The outcome of a comparison, as JSON or Markdown.

use std::collections::BTreeSet;

use serde::Serialize;

use super::Side;

#[derive(Serialize)]
pub struct Report {
    /// `PASS`, `WARNING` or `CRITICAL_BLOCKED`.
    pub result: &'static str,
    pub expected: String,
    pub actual: String,
    pub group: Option<String>,
    /// How many were compared.
    pub feeds: usize,
    /// The gravest first.
    pub issues: Vec<Issue>,
    pub acknowledged: Vec<Issue>,
    /// About the comparison itself.
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Blocking,
    Warning,
}

#[derive(Serialize)]
pub struct Issue {
    pub id: String,
    pub severity: Severity,
    pub kind: &'static str,
    pub feed: String,
    pub field: Option<String>,
    pub detail: String,
    pub expected: Option<String>,
    pub actual: Option<String>,
    /// Those downstream, each after its service and a dot.
    pub cards: BTreeSet<String>,
    /// Those of the group's vaults.
    pub tables: BTreeSet<String>,
}

impl Issue {
    pub(super) fn new(feed: &str, kind: &'static str, severity: Severity, detail: &str) -> Self {
        let (id, feed, detail, (cards, tables)) =
            (format!("{kind}||"), feed.to_owned(), detail.to_owned(), Default::default());
        Self { id, severity, kind, feed, field: None, detail, expected: None, actual: None, cards, tables }
    }

    /// `signature` tells it from another change of the same field.
    pub(super) fn on(self, field: Option<&str>, signature: &str) -> Self {
        let id = format!("{}|{}|{signature}", self.kind, field.unwrap_or_default().trim().to_lowercase());
        Self { id, field: field.map(str::to_owned), ..self }
    }
}

impl Report {
    pub(super) fn new(expected: &Side, actual: &Side, group: Option<String>) -> Self {
        let [expected, actual] = [expected, actual].map(|side| match side {
            Side::Version(tag) => format!("version {}", tag.trim()),
            Side::Working => "the working catalog".to_owned(),
            Side::Live => "the live sources".to_owned(),
        });
        let (issues, acknowledged, warnings) = Default::default();
        Self { result: "PASS", expected, actual, group, feeds: 0, issues, acknowledged, warnings }
    }

    pub(super) fn with_issues(self, mut issues: Vec<Issue>, acknowledged: Vec<Issue>) -> Self {
        issues.sort_by_key(|issue| issue.severity);
        let result = match issues.first().map(|issue| issue.severity) {
            Some(Severity::Blocking) => "CRITICAL_BLOCKED",
            Some(Severity::Warning) => "WARNING",
            None => "PASS",
        };
        Self { result, issues, acknowledged, ..self }
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.issues.iter().filter(|issue| issue.severity == severity).count()
    }

    pub fn markdown(&self) -> String {
        let group = self.group.as_ref().map(|name| format!(" of group {}", code(name))).unwrap_or_default();
        let mut lines = vec![
            format!("# Catalog comparison: {}\n", self.result),
            format!("From {} to {}. Feeds{group}: {}.", text(&self.expected), text(&self.actual), self.feeds),
        ];
        lines.extend(self.warnings.first().map(|_| String::new()));
        lines.extend(self.warnings.iter().map(|warning| format!("- Warning: {}", text(warning))));
        let (blocking, warnings) = self.issues.split_at(self.count(Severity::Blocking));
        for (title, issues) in [("Breaking", blocking), ("Warnings", warnings), ("Acknowledged", &self.acknowledged)] {
            if !issues.is_empty() {
                lines.push(format!(
                    "\n## {title} ({})\n\n| Feed | Field | Change | Affected | Id |\n{}|",
                    issues.len(),
                    "| --- ".repeat(5)
                ));
                lines.extend(issues.iter().map(row));
            }
        }
        lines.join("\n")
    }
}

fn row(issue: &Issue) -> String {
    let sides: Vec<_> = issue.expected.iter().chain(&issue.actual).map(|side| code(side)).collect();
    let change = [text(&issue.detail), sides.join(" to ")].join(if sides.is_empty() { "" } else { ": " });
    let affected: Vec<_> = issue.cards.iter().chain(&issue.tables).map(|name| code(name)).collect();
    let field = issue.field.as_deref().map(code).unwrap_or_default();
    format!("| {} | {field} | {change} | {} | {} |", code(&issue.feed), affected.join(", "), code(&issue.id))
}

fn on_one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// A span that stays one cell of a table, whatever it holds.
fn code(name: &str) -> String {
    let longest_run = name.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let (fence, space) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
    format!("{fence}{space}{}{space}{fence}", on_one_line(name).replace('|', "\\|"))
}

fn text(words: &str) -> String {
    let escaped = |character| "\\`*_[]<>|~&$".contains(character).then_some('\\').into_iter().chain([character]);
    on_one_line(words).chars().flat_map(escaped).collect()
}
