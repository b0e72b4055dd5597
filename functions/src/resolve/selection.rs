//! Choosing among overloads that all accept the arguments.

use scrim_types::{Category, Type};

use super::{Candidate, polymorphic};

pub(super) fn best(mut candidates: Vec<Candidate>, args: &[Type]) -> Option<Candidate> {
    keep_most(&mut candidates, args, |declared, given| declared == given);
    keep_most(&mut candidates, args, |declared, given| {
        declared == given || (declared.is_preferred() && declared.category() == given.category())
    });
    if candidates.len() > 1 {
        narrow_by_category(&mut candidates, args);
    }
    if candidates.len() > 1 {
        // Last, take the unknowns to be of the one type that all the other arguments have.
        let mut known = args.iter().filter(|ty| **ty != Type::Unknown);
        let only = known.next().filter(|first| known.all(|other| other == *first))?;
        candidates.retain(|candidate| polymorphic::accepts(&candidate.types, &vec![only.clone(); args.len()]));
    }
    candidates.pop().filter(|_| candidates.is_empty())
}

/// Keeps the candidates that match at the most positions whose type is known.
fn keep_most(candidates: &mut Vec<Candidate>, args: &[Type], matches: fn(&Type, &Type) -> bool) {
    let score = |candidate: &Candidate| {
        candidate
            .types
            .iter()
            .zip(args)
            .filter(|(declared, given)| **given != Type::Unknown && matches(declared, given))
            .count()
    };
    let best = candidates.iter().map(score).max();
    candidates.retain(|candidate| Some(score(candidate)) == best);
}

/// An unknown is a string if any candidate takes one, or else of the one category that they all take. Within the
/// category, a preferred type wins.
fn narrow_by_category(candidates: &mut Vec<Candidate>, args: &[Type]) {
    let mut demands = Vec::new();
    for position in (0..args.len()).filter(|&position| args[position] == Type::Unknown) {
        let declared = || candidates.iter().map(|candidate| &candidate.types[position]);
        let category = match candidates[0].types[position].category() {
            _ if declared().any(|ty| ty.category() == Category::String) => Category::String,
            first if declared().all(|ty| ty.category() == first) => first,
            _ => return,
        };
        demands.push((position, category, declared().any(|ty| ty.category() == category && ty.is_preferred())));
    }
    let suits = |candidate: &Candidate| {
        demands.iter().all(|&(position, category, preferred)| {
            candidate.types[position].category() == category && (!preferred || candidate.types[position].is_preferred())
        })
    };
    if candidates.iter().any(suits) {
        candidates.retain(suits);
    }
}
