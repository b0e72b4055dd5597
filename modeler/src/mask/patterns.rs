//! A pattern for each group of related columns.
//!
//! Tokens follow from a pattern's name. If two unrelated columns had one pattern, whoever can guess the values of one,
//! such as a serial key, could read the other.

use std::collections::HashMap;

use anyhow::Result;
use scrim_catalog::Project;

use super::Subject;
use super::personal::{WITHHELD, pattern_file};
use crate::Proposal;
use crate::names::Taken;

const PATTERNS: &str = "masking-pattern";
/// Hop's mapping table has room for 128 characters of a pattern's name.
const MAX_LABEL: usize = 48;

/// Names the pattern of each finding that has none. The first group of a sort takes the sort's own name, if nothing
/// uses that, and with it any file that the modeller has prepared.
pub fn assign(subjects: &mut [Subject], project: &Project, proposal: &mut Proposal) -> Result<()> {
    let known = project.metadata_files(PATTERNS)?;
    let (mut taken, mut names) = (Taken::from_iter(known.keys()), HashMap::<_, String>::new());
    for Subject { sources, fields, .. } in subjects {
        for field in fields {
            let Some(finding) = field.finding.as_mut().filter(|finding| finding.pattern.is_none()) else { continue };
            let sort = finding.kind.pattern(field.token);
            let group = (sort, (sort != WITHHELD).then_some(field.group));
            if !names.contains_key(&group) {
                let is_free = !project.uses_pattern(sort) && names.values().all(|name| name != sort);
                let label = format!("{}-{}", sources.card.name, field.column.name).to_lowercase();
                let plain = |it: char| if it.is_alphanumeric() { it } else { '-' };
                let label: String = label.chars().map(plain).take(MAX_LABEL).collect();
                let name =
                    if sort == WITHHELD || is_free { sort.to_owned() } else { taken.claim(&format!("{sort}-{label}")) };
                if !known.contains_key(&name) {
                    let file = project.new_metadata_folder(PATTERNS)?.join(format!("{name}.json"));
                    proposal.write_json(file, pattern_file(sort, &name), false);
                }
                names.insert(group, name);
            }
            finding.pattern = Some(names[&group].clone());
        }
    }
    Ok(())
}
