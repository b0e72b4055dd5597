//! `scrim.toml`: the settings that Hop has no place for.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::Path;

use serde::Deserialize;
use toml::Spanned;

use crate::files::{Files, line_at};
use crate::{Fault, Problem, Service};

const FILE_NAME: &str = "scrim.toml";
const MAX_MEBIBYTES: u64 = 16;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// By the name of the service.
    cache: BTreeMap<Spanned<String>, CacheSettings>,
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
    pub(crate) fn read(home: &Path, services: &[Service], files: &mut Files) -> Result<Self, Problem> {
        let file = home.join(FILE_NAME);
        files.watch(&file);
        if matches!(file.try_exists(), Ok(false)) {
            return Ok(Self::default());
        }
        let settings = files.read_text(&file, MAX_MEBIBYTES).and_then(|text| Self::parse(&text, services));
        settings.map_err(|fault| fault.in_file(&file))
    }

    fn parse(text: &str, services: &[Service]) -> Result<Self, Fault> {
        let settings: Self = toml::from_str(text)
            .map_err(|error| Fault::error(error.message()).at(error.span().map(|span| line_at(text, span.start))))?;
        match settings.cache.keys().find(|name| services.iter().all(|service| service.name != *name.get_ref())) {
            Some(name) => {
                Err(Fault::error(format!("no enabled service is called \"{name}\""))
                    .at(line_at(text, name.span().start)))
            }
            None => Ok(settings),
        }
    }

    /// The services whose results are cached.
    pub fn caches(&self) -> impl Iterator<Item = (&str, CacheSettings)> {
        self.cache.iter().map(|(service, settings)| (service.get_ref().as_str(), *settings))
    }
}
