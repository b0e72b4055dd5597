//! Locales of ICU, on ICU4X.

use icu_casemap::{CaseMapper, TitlecaseMapper};
use icu_collator::options::{AlternateHandling, CaseLevel, CollatorOptions, MaxVariable, Strength};
use icu_collator::{Collator, CollatorBorrowed};
use icu_locale_core::{LanguageIdentifier, Locale};
use icu_properties::CodePointMapData;
use icu_properties::props::{GeneralCategory, GeneralCategoryGroup as Group};
use icu_segmenter::WordSegmenter;

use super::letters::CharacterClass;

/// ICU's older words, as in `de@collation=phonebook`, and those of a language tag.
const OLDER_WORDS: [(&str, &str); 17] = [
    ("collation", "co"),
    ("colstrength", "ks"),
    ("colalternate", "ka"),
    ("colcaselevel", "kc"),
    ("colcasefirst", "kf"),
    ("colnumeric", "kn"),
    ("phonebook", "phonebk"),
    ("traditional", "trad"),
    ("dictionary", "dict"),
    ("primary", "level1"),
    ("secondary", "level2"),
    ("tertiary", "level3"),
    ("quaternary", "level4"),
    ("identical", "identic"),
    ("non-ignorable", "noignore"),
    ("yes", "true"),
    ("no", "false"),
];

/// The language tag for any of the spellings that ICU takes.
pub fn canonical(locale: &str) -> String {
    let (base, keywords) = locale.split_once('@').unwrap_or((locale, ""));
    let base = base.split('.').next().filter(|base| !["", "root"].contains(base)).unwrap_or("und").replace('_', "-");
    let keywords = keywords.to_lowercase();
    let words = keywords.split([';', '=']).filter(|word| !word.is_empty());
    let words: Vec<_> =
        words.map(|word| OLDER_WORDS.iter().find(|(older, _)| *older == word).map_or(word, |it| it.1)).collect();
    let tag = if words.is_empty() { base } else { format!("{base}-u-{}", words.join("-")) };
    Locale::try_from_str(&tag).map_or(tag, |locale| locale.to_string())
}

/// Whether it looks like one of the locales that `initdb` imports.
pub fn is_known(locale: &str) -> bool {
    LanguageIdentifier::try_from_str(locale).is_ok_and(|language| language.to_string() == locale)
}

pub struct Order(CollatorBorrowed<'static>);

impl Order {
    /// `None` if the tag asks for something that ICU4X lacks, such as another order of the scripts.
    pub fn load(tag: &str) -> Option<Self> {
        let (locale, mut options) = (Locale::try_from_str(tag).ok()?, CollatorOptions::default());
        for (key, value) in locale.extensions.unicode.keywords.iter() {
            match (key.as_str(), value.to_string().as_str()) {
                ("co" | "kf" | "kn", _) => {}
                ("ks", "level1") => options.strength = Some(Strength::Primary),
                ("ks", "level2") => options.strength = Some(Strength::Secondary),
                ("ks", "level3") => options.strength = Some(Strength::Tertiary),
                ("ks", "level4") => options.strength = Some(Strength::Quaternary),
                ("ks", "identic") => options.strength = Some(Strength::Identical),
                ("ka", "shifted") => options.alternate_handling = Some(AlternateHandling::Shifted),
                ("ka", "noignore") => options.alternate_handling = Some(AlternateHandling::NonIgnorable),
                ("kc", "" | "true") => options.case_level = Some(CaseLevel::On),
                ("kc", "false") => options.case_level = Some(CaseLevel::Off),
                ("kv", "space") => options.max_variable = Some(MaxVariable::Space),
                ("kv", "punct") => options.max_variable = Some(MaxVariable::Punctuation),
                ("kv", "symbol") => options.max_variable = Some(MaxVariable::Symbol),
                ("kv", "currency") => options.max_variable = Some(MaxVariable::Currency),
                _ => return None,
            }
        }
        Collator::try_new((&locale).into(), options).ok().map(Self)
    }

    pub fn write_key(&self, text: &str, key: &mut Vec<u8>) {
        let Ok(()) = self.0.write_sort_key_to(text, key);
    }
}

pub struct Casing(LanguageIdentifier);

impl Casing {
    pub fn load(tag: &str) -> Option<Self> {
        Locale::try_from_str(tag).ok().map(|locale| Self(locale.id))
    }

    /// Whether the language maps `I` and `i` as most do.
    pub fn keeps_ascii(&self) -> bool {
        !["tr", "az"].contains(&self.0.language.as_str())
    }

    pub fn lower(&self, text: &str) -> String {
        CaseMapper::new().lowercase_to_string(text, &self.0).into_owned()
    }

    pub fn upper(&self, text: &str) -> String {
        CaseMapper::new().uppercase_to_string(text, &self.0).into_owned()
    }

    pub fn title(&self, text: &str) -> String {
        let edges: Vec<_> = WordSegmenter::new_for_non_complex_scripts(Default::default()).segment_str(text).collect();
        let word = |edges: &[usize]| {
            TitlecaseMapper::new().titlecase_segment_to_string(&text[edges[0]..edges[1]], &self.0, Default::default())
        };
        edges.windows(2).map(word).collect()
    }
}

pub fn simple_lower(character: char) -> char {
    CaseMapper::new().simple_lowercase(character)
}

pub fn simple_upper(character: char) -> char {
    CaseMapper::new().simple_uppercase(character)
}

/// As ICU's `u_isalpha` and its kin define the classes.
pub fn is(class: CharacterClass, character: char) -> bool {
    let category = CodePointMapData::<GeneralCategory>::new().get(character);
    let is_digit = category == GeneralCategory::DecimalNumber;
    match class {
        CharacterClass::Alnum => is_digit || Group::Letter.contains(category),
        CharacterClass::Alpha => Group::Letter.contains(category),
        CharacterClass::Digit => is_digit,
        CharacterClass::Graph => {
            !Group::Separator.contains(category)
                && (!Group::Other.contains(category) || category == GeneralCategory::PrivateUse)
        }
        CharacterClass::Lower => category == GeneralCategory::LowercaseLetter,
        CharacterClass::Print => !Group::Other.contains(category),
        CharacterClass::Punct => Group::Punctuation.contains(category),
        CharacterClass::Space => {
            Group::Separator.contains(category) || matches!(character, '\t'..='\r' | '\x1c'..='\x1f' | '\u{85}')
        }
        CharacterClass::Upper => category == GeneralCategory::UppercaseLetter,
    }
}
