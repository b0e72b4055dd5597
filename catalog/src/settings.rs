//! `scrim.toml`: the settings that Hop has no place for.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::Path;

use serde::Deserialize;
use toml::Spanned;

use crate::files::{Files, line_at};
use crate::metadata::Metadata;
use crate::policy::{FilterEntry, MaskEntry, Reader, RoleEntry};
use crate::{Fault, Policy, Problem, Service};

pub(crate) const FILE_NAME: &str = "scrim.toml";
const MAX_MEBIBYTES: u64 = 16;

#[derive(Debug, Default)]
pub struct Settings {
    /// By the name of the service.
    cache: BTreeMap<Spanned<String>, CacheSettings>,
    pub policy: Policy,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    cache: BTreeMap<Spanned<String>, CacheSettings>,
    roles: BTreeMap<String, RoleEntry>,
    filters: Vec<FilterEntry>,
    masks: Vec<MaskEntry>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CacheSettings {
    /// How old a result may be.
    pub seconds: NonZeroU32,
    #[serde(default = "default_cache_size")]
    pub megabytes: NonZeroU32,
}

fn default_cache_size() -> NonZeroU32 {
    const { NonZeroU32::new(64).unwrap() }
}

impl Settings {
    pub(crate) fn read(
        home: &Path,
        services: &[Service],
        metadata: &Metadata,
        files: &mut Files,
    ) -> Result<Self, Problem> {
        let file = home.join(FILE_NAME);
        files.watch(&file);
        if matches!(file.try_exists(), Ok(false)) {
            return Ok(Self::default());
        }
        let settings =
            files.read_text(&file, MAX_MEBIBYTES).and_then(|text| Self::parse(&file, &text, services, metadata));
        settings.map_err(|fault| fault.in_file(&file))
    }

    fn parse(file: &Path, text: &str, services: &[Service], metadata: &Metadata) -> Result<Self, Fault> {
        let Written { cache, roles, filters, masks } = toml::from_str(text)
            .map_err(|error| Fault::error(error.message()).at(error.span().map(|span| line_at(text, span.start))))?;
        let reader = Reader { file, text, services, metadata, roles: &roles };
        cache.keys().try_for_each(|name| reader.service(name).map(drop))?;
        Ok(Self { cache, policy: reader.policy(filters, masks)? })
    }

    /// The services whose results are cached.
    pub fn caches(&self) -> impl Iterator<Item = (&str, CacheSettings)> {
        self.cache.iter().map(|(service, settings)| (service.get_ref().as_str(), *settings))
    }
}
