//! Closes the cards that reach restricted rows by a way that no policy can be put on.

use scrim_types::Result;

use super::{Cards, Site, unservable};

impl Cards<'_> {
    pub(super) fn refuse_way_around(&self, site: Site) -> Result<()> {
        let policy = self.snapshot.project.policy();
        match self.reader().and_then(|rights| policy.obstacle(&rights.roles, site.model, site.card)) {
            Some(problem) => Err(unservable(&problem)),
            None => Ok(()),
        }
    }
}
