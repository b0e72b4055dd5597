//! `scrim.toml`: the settings that Hop has no place for.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::Path;

use serde::Deserialize;
use toml::Spanned;

use crate::datavault::{self, VaultEntry};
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
    vaults: BTreeMap<Spanned<String>, VaultEntry>,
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
    /// Adds the vaults to the `services`, which stay sorted by name.
    pub(crate) fn read(
        home: &Path,
        services: &mut Vec<Service>,
        metadata: &Metadata,
        files: &mut Files,
    ) -> Result<Self, Problem> {
        let file = home.join(FILE_NAME);
        files.watch(&file);
        if matches!(file.try_exists(), Ok(false)) {
            return Ok(Self::default());
        }
        let settings =
            files.read_text(&file, MAX_MEBIBYTES).and_then(|text| Self::parse(&file, &text, services, metadata, files));
        settings.map_err(|fault| fault.in_file(&file))
    }

    fn parse(
        file: &Path,
        text: &str,
        services: &mut Vec<Service>,
        metadata: &Metadata,
        files: &mut Files,
    ) -> Result<Self, Fault> {
        let Written { cache, vaults, roles, filters, masks } = toml::from_str(text)
            .map_err(|error| Fault::error(error.message()).at(error.span().map(|span| line_at(text, span.start))))?;
        let mut published = Vec::new();
        for (name, entry) in &vaults {
            if name.get_ref().is_empty() || services.iter().any(|service| service.name == *name.get_ref()) {
                let fault =
                    Fault::error(format!("a vault cannot be called \"{name}\"")).at(line_at(text, name.span().start));
                return Err(fault.remedy("give it a name that no service has"));
            }
            published.push(entry.service(
                name.get_ref(),
                file,
                text,
                datavault::Reader::new(metadata, files, services),
            )?);
        }
        services.extend(published);
        services.sort_by(|a, b| a.name.cmp(&b.name));
        let reader = Reader { file, text, services, metadata, roles: &roles };
        cache.keys().try_for_each(|name| reader.service(name).map(drop))?;
        Ok(Self { cache, policy: reader.policy(filters, masks)? })
    }

    /// The services whose results are cached.
    pub fn caches(&self) -> impl Iterator<Item = (&str, CacheSettings)> {
        self.cache.iter().map(|(service, settings)| (service.get_ref().as_str(), *settings))
    }
}
