//! A card's data type mappings, as data. They apply last, on the card's way to a client.

use std::sync::Arc;

use super::column::size;
use super::read::Draft;
use super::{Column, HopType};
use crate::xml::Element;
use crate::{Fault, Profile};

#[derive(Clone, Debug, Default)]
pub struct TypeMappings {
    /// In the order in which they apply.
    pub profiles: Vec<Arc<Profile>>,
    /// The enabled overrides, one at most for each column. They apply after the profiles.
    pub overrides: Vec<FieldOverride>,
}

/// Whatever is `None` stays as it was.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FieldOverride {
    /// A declared name, in any case.
    pub column: String,
    pub rename: Option<String>,
    pub hop_type: Option<HopType>,
    pub length: Option<u32>,
    pub precision: Option<u32>,
    pub conversion: Conversion,
    pub line: u32,
}

/// How text becomes a typed value, and back.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Conversion {
    /// A Java date or number format.
    pub mask: Option<String>,
    pub decimal_symbol: Option<char>,
    pub grouping_symbol: Option<char>,
    pub currency_symbol: Option<String>,
    pub locale: Option<String>,
    pub time_zone: Option<String>,
    pub lenient_dates: bool,
    pub lenient_numbers: bool,
    pub encoding: Option<String>,
    pub rounding: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Trim {
    #[default]
    None,
    Left,
    Right,
    Both,
}

impl Trim {
    /// Reads Hop's word in any case. Anything else is `None`.
    pub fn parse(text: &str) -> Self {
        match text.trim().to_ascii_lowercase().as_str() {
            "left" => Self::Left,
            "right" => Self::Right,
            "both" => Self::Both,
            _ => Self::None,
        }
    }
}

impl TypeMappings {
    pub fn is_empty(&self) -> bool {
        self.profiles.is_empty() && self.overrides.is_empty()
    }

    /// All that the profiles and the override set for a declared column, laid over its own attributes.
    pub fn effective(&self, column: &Column, conversion: Conversion) -> FieldOverride {
        let own = FieldOverride {
            length: column.length,
            precision: column.precision,
            conversion,
            ..FieldOverride::default()
        };
        let named = self.overrides.iter().filter(|target| target.column.to_lowercase() == column.name.to_lowercase());
        self.profiles
            .iter()
            .filter_map(|profile| profile.target(column))
            .chain(named)
            .fold(own, |beneath, layer| layer.clone().over(beneath))
    }

    /// A declared column as the card publishes it.
    pub fn apply(&self, column: &Column) -> Column {
        let effective = self.effective(column, Conversion::default());
        let converted = effective.hop_type.filter(|&hop_type| hop_type != column.hop_type);
        Column {
            name: effective.rename.unwrap_or_else(|| column.name.clone()),
            hop_type: converted.unwrap_or(column.hop_type),
            source_type: converted.map_or_else(|| column.source_type.clone(), |hop_type| hop_type.to_string()),
            length: effective.length,
            precision: effective.precision,
            ..column.clone()
        }
    }

    pub(super) fn read(draft: &mut Draft) -> Self {
        let (card, mut profiles) = (draft.element, Vec::new());
        for element in
            card.items("dataTypeMappingNames", "dataTypeMappingName").filter(|name| !name.text().trim().is_empty())
        {
            let name = element.text().trim();
            match draft.metadata.type_profiles.require(name, name) {
                Ok(profile) => profiles.push(profile),
                Err(fault) if draft.metadata.type_profiles.get(name).is_some() => {
                    draft.failures.push(fault.at(element.line()))
                }
                // Hop publishes the card without it.
                Err(_) => draft
                    .remarks
                    .push(Fault::warning(format!("data type mapping {name:?} is not found")).at(element.line())),
            }
        }
        // Of two overrides for one column the last counts, even when it is disabled.
        let mut seen = std::collections::HashSet::new();
        let mut elements: Vec<_> = card.items("fieldTypeMappings", "fieldTypeMapping").collect();
        elements.reverse();
        elements.retain(|item| seen.insert(item.text_of("sourceFieldName").to_lowercase()) && !item.flag("disabled"));
        let overrides: Vec<_> = elements.into_iter().rev().map(FieldOverride::read).collect();
        let is_declared = |name: &str| {
            draft.columns.is_empty()
                || draft.columns.iter().any(|column| column.name.to_lowercase() == name.to_lowercase())
        };
        let strays = overrides.iter().filter(|target| !is_declared(&target.column));
        let strays: Vec<_> = strays
            .map(|target| {
                Fault::error(format!("its type mapping for {:?} names no field", target.column)).at(target.line)
            })
            .collect();
        draft.remarks.extend(strays);
        Self { profiles, overrides }
    }
}

impl FieldOverride {
    fn over(self, beneath: Self) -> Self {
        let (own, other) = (self.conversion, beneath.conversion);
        let conversion = Conversion {
            mask: own.mask.or(other.mask),
            decimal_symbol: own.decimal_symbol.or(other.decimal_symbol),
            grouping_symbol: own.grouping_symbol.or(other.grouping_symbol),
            currency_symbol: own.currency_symbol.or(other.currency_symbol),
            locale: own.locale.or(other.locale),
            time_zone: own.time_zone.or(other.time_zone),
            lenient_dates: own.lenient_dates || other.lenient_dates,
            lenient_numbers: own.lenient_numbers || other.lenient_numbers,
            encoding: own.encoding.or(other.encoding),
            rounding: own.rounding.or(other.rounding),
        };
        Self {
            rename: self.rename.or(beneath.rename),
            hop_type: self.hop_type.or(beneath.hop_type),
            length: self.length.or(beneath.length),
            precision: self.precision.or(beneath.precision),
            conversion,
            ..self
        }
    }

    fn read(element: &Element) -> Self {
        Self {
            column: element.text_of("sourceFieldName").to_owned(),
            rename: optional(element, "targetFieldName"),
            hop_type: Some(HopType::parse(element.text_of("targetHopType"))).filter(|&found| found != HopType::None),
            length: size(element, "length"),
            precision: size(element, "precision"),
            conversion: element.child("conversion").map(Conversion::read).unwrap_or_default(),
            line: element.line(),
        }
    }
}

impl Conversion {
    fn read(element: &Element) -> Self {
        Self::with(|key| Ok(element.text_of(key).to_owned()), |key| Ok(element.flag(key))).unwrap_or_default()
    }

    /// A card's XML and a profile's JSON have the same keys.
    pub(crate) fn with(
        text: impl Fn(&str) -> Result<String, Fault>,
        flag: impl Fn(&str) -> Result<bool, Fault>,
    ) -> Result<Self, Fault> {
        let optional = |key| text(key).map(|text| Some(text).filter(|text| !text.is_empty()));
        Ok(Self {
            mask: optional("conversionMask")?,
            decimal_symbol: text("decimalSymbol")?.chars().next(),
            grouping_symbol: text("groupingSymbol")?.chars().next(),
            currency_symbol: optional("currencySymbol")?,
            locale: optional("dateFormatLocale")?,
            time_zone: optional("dateFormatTimeZone")?,
            lenient_dates: flag("dateFormatLenient")?,
            lenient_numbers: flag("lenientStringToNumber")?,
            encoding: optional("encoding")?,
            rounding: optional("roundingType")?,
        })
    }

    /// What is set, under those keys.
    pub fn settings(&self) -> Vec<(&'static str, serde_json::Value)> {
        let texts = [
            ("conversionMask", self.mask.clone()),
            ("decimalSymbol", self.decimal_symbol.map(String::from)),
            ("groupingSymbol", self.grouping_symbol.map(String::from)),
            ("currencySymbol", self.currency_symbol.clone()),
            ("dateFormatLocale", self.locale.clone()),
            ("dateFormatTimeZone", self.time_zone.clone()),
            ("encoding", self.encoding.clone()),
            ("roundingType", self.rounding.clone()),
        ];
        let flags = [("dateFormatLenient", self.lenient_dates), ("lenientStringToNumber", self.lenient_numbers)];
        let flags = flags.into_iter().filter(|(_, is_on)| *is_on).map(|(key, is_on)| (key, is_on.into()));
        texts.into_iter().filter_map(|(key, text)| Some((key, text?.into()))).chain(flags).collect()
    }

    /// A JSON field has fewer settings, under other names.
    pub(super) fn of_json_field(element: &Element) -> Self {
        Self {
            mask: optional(element, "format"),
            decimal_symbol: element.text_of("decimalSymbol").chars().next(),
            grouping_symbol: element.text_of("groupSymbol").chars().next(),
            currency_symbol: optional(element, "currencySymbol"),
            ..Self::default()
        }
    }
}

fn optional(element: &Element, name: &str) -> Option<String> {
    Some(element.text_of(name)).filter(|text| !text.is_empty()).map(str::to_owned)
}
