//! The faults that show only when a card is planned: in its SQL, or against its live source.

use std::sync::Arc;

use scrim_catalog::{Fault, Problem};

use crate::snapshot::Snapshot;

pub async fn check(snapshot: &Arc<Snapshot>) -> Vec<Problem> {
    let mut problems = snapshot.project.check();
    let planned = snapshot.with_cards(|cards| {
        let mut found = Vec::new();
        for (service, model) in
            snapshot.project.services().iter().filter_map(|service| Some((service, service.model.as_ref().ok()?)))
        {
            // What is wrong with a card's own definition has been reported.
            for card in model.cards().iter().filter(|card| card.definition.is_ok()) {
                if let Err(error) = cards.relation(service, card) {
                    let place = format!("{}:{}: {card}: ", card.file.display(), card.line);
                    let fault = Fault::error(error.message.strip_prefix(&place).unwrap_or(&error.message));
                    found.push(card.problem(error.hint.iter().fold(fault, Fault::remedy)));
                }
                found.extend(cards.drift(service, model, card).into_iter().map(|fault| card.problem(fault)));
            }
        }
        Ok(found)
    });
    for problem in planned.await.unwrap_or_default() {
        if !problems.contains(&problem) {
            problems.push(problem);
        }
    }
    problems
}
