//! Stored copies of restricted rows, such as a vault's satellites. They were made under no policy, and the original's
//! cannot be put on them, since their rows and columns are others. So each needs one of its own.

use super::{Policy, Restrictions, Roles, Subject, origin};
use crate::model::same_name;
use crate::{Card, Copied, Fault, Model, Problem};

impl Policy {
    /// Why the card cannot be served to these roles: it holds a copy of what is kept from them.
    pub(super) fn unguarded_copy(&self, roles: &Roles, model: &Model, card: &Card) -> Option<Problem> {
        if card.copies.is_empty() || self.subjects().next().is_none() {
            return None;
        }
        let (subject, lack) = card.copies.iter().find_map(|copied| self.lack(roles, model, card, copied))?;
        let fault = Fault::warning(format!(
            "{card} of {:?} holds a copy of what this policy restricts, so it is served only to the roles in `except`",
            model.name()
        ));
        Some(subject.problem(fault.remedy(format!("give that card {lack} of its own"))))
    }

    /// A policy on what was copied, and what the copy lacks to answer it.
    fn lack(&self, roles: &Roles, model: &Model, card: &Card, copied: &Copied) -> Option<(&Subject, String)> {
        let has_filter = self.filters.iter().any(|filter| filter.subject.covers(model, card));
        let masked: Vec<_> =
            self.masks.iter().filter(|mask| mask.subject.covers(model, card)).map(|mask| &mask.column).collect();
        let home = copied.home(model);
        let unless_guarded =
            |subject| (!has_filter && masked.is_empty()).then(|| (subject, "a mask or a filter".into()));
        home.beneath(copied.card).into_iter().enumerate().find_map(|(position, original)| {
            // An identity map is a copy of a link, which is a copy of its feeds.
            let mut feeds = original.copies.iter().filter(|further| further.service.is_some());
            let further = feeds.find_map(|further| self.lack(roles, home, original, further));
            if let Some(lack) = further.and_then(|(subject, _)| unless_guarded(subject)) {
                return Some(lack);
            }
            let is_around = |subject: &Subject| origin::is_read_around(subject.card(), home, original);
            let Restrictions { filters, masks } =
                self.restrictions_where(roles, |subject| subject.covers(home, original) || is_around(subject));
            if let Some((filter, _)) = filters.first().filter(|_| !has_filter) {
                return Some((&filter.subject, "a filter".to_owned()));
            }
            masks.into_iter().find_map(|(mask, _)| match &copied.columns {
                Some(columns) if position == 0 && !is_around(&mask.subject) => {
                    let field = published_name(original, &mask.column);
                    let mut holders = columns.iter().filter(|it| it.fields.iter().any(|own| same_name(own, &field)));
                    let bare = holders.find(|it| !masked.iter().any(|name| same_name(name, &it.name)))?;
                    Some((&mask.subject, format!("a mask on {:?}", bare.name)))
                }
                // Which of its columns hold the values is not known.
                _ => unless_guarded(&mask.subject),
            })
        })
    }
}

/// A mask has a column's declared name, and a load the one that type mappings give it.
fn published_name(card: &Card, declared: &str) -> String {
    card.column_index(declared)
        .map_or_else(|| declared.to_owned(), |at| card.type_mappings.apply(&card.columns[at]).name)
}
