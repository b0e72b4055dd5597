//! A card's data type mappings, as data. They apply last, on the card's way to a client.

use super::HopType;
use super::column::size;
use crate::xml::Element;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TypeMappings {
    /// The names of shared profiles, in the order in which they apply.
    pub profiles: Vec<String>,
    /// The enabled overrides, one at most for each column. They apply after the profiles.
    pub overrides: Vec<FieldOverride>,
}

/// Whatever is `None` stays as it was.
#[derive(Clone, Debug, PartialEq, Eq)]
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

    pub(super) fn read(card: &Element) -> Self {
        let profiles = card.items("dataTypeMappingNames", "dataTypeMappingName").map(|name| name.text().trim());
        // Of two overrides for one column the last counts, even when it is disabled.
        let mut seen = std::collections::HashSet::new();
        let mut elements: Vec<_> = card.items("fieldTypeMappings", "fieldTypeMapping").collect();
        elements.reverse();
        elements.retain(|item| seen.insert(item.text_of("sourceFieldName").to_lowercase()) && !item.flag("disabled"));
        Self {
            profiles: profiles.filter(|name| !name.is_empty()).map(str::to_owned).collect(),
            overrides: elements.into_iter().rev().map(FieldOverride::read).collect(),
        }
    }
}

impl FieldOverride {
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
        Self {
            mask: optional(element, "conversionMask"),
            decimal_symbol: element.text_of("decimalSymbol").chars().next(),
            grouping_symbol: element.text_of("groupingSymbol").chars().next(),
            currency_symbol: optional(element, "currencySymbol"),
            locale: optional(element, "dateFormatLocale"),
            time_zone: optional(element, "dateFormatTimeZone"),
            lenient_dates: element.flag("dateFormatLenient"),
            lenient_numbers: element.flag("lenientStringToNumber"),
            encoding: optional(element, "encoding"),
            rounding: optional(element, "roundingType"),
        }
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
