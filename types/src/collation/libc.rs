//! Locales of the C library. Only that library itself has their exact order.

#![allow(unsafe_code, reason = "no crate wraps the functions that take a locale")]

use std::ffi::{CString, c_char, c_int, c_uint};

use libc::locale_t;

use super::Provider;
use super::letters::CharacterClass;

unsafe extern "C" {
    fn strxfrm_l(key: *mut c_char, text: *const c_char, size: usize, locale: locale_t) -> usize;
    fn towlower_l(character: c_uint, locale: locale_t) -> c_uint;
    fn towupper_l(character: c_uint, locale: locale_t) -> c_uint;
    fn iswalnum_l(character: c_uint, locale: locale_t) -> c_int;
    fn iswalpha_l(character: c_uint, locale: locale_t) -> c_int;
    fn iswdigit_l(character: c_uint, locale: locale_t) -> c_int;
    fn iswgraph_l(character: c_uint, locale: locale_t) -> c_int;
    fn iswlower_l(character: c_uint, locale: locale_t) -> c_int;
    fn iswprint_l(character: c_uint, locale: locale_t) -> c_int;
    fn iswpunct_l(character: c_uint, locale: locale_t) -> c_int;
    fn iswspace_l(character: c_uint, locale: locale_t) -> c_int;
    fn iswupper_l(character: c_uint, locale: locale_t) -> c_int;
}

/// One spelling for each locale. `C.UTF-8` orders by code point.
pub fn provider(order: &str, letters: &str) -> Provider {
    let spelt = |name: &str| {
        if name == "POSIX" { "C".to_owned() } else { name.replace(".UTF-8", ".utf8").replace(".utf-8", ".utf8") }
    };
    let (order, letters) = (spelt(order), spelt(letters));
    let order = if order == "C.utf8" { "C".to_owned() } else { order };
    if order == "C" && letters == "C" { Provider::C } else { Provider::Libc { order, letters } }
}

pub struct Locale(locale_t);

// SAFETY: a locale is never changed once it is made, and the C library lets threads share one.
unsafe impl Send for Locale {}
unsafe impl Sync for Locale {}

impl Locale {
    /// `None` if this machine lacks it, or it is not of UTF-8. A client may give the name, so it must be no path.
    pub fn load(name: &str) -> Option<Self> {
        let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || "_.@-".contains(it));
        let name = CString::new(name.replace(".utf8", ".UTF-8")).ok().filter(|_| is_plain && name.contains(".utf8"))?;
        let categories = libc::LC_COLLATE_MASK | libc::LC_CTYPE_MASK;
        // SAFETY: the name ends in a zero byte, and a null base asks for a new locale.
        let locale = unsafe { libc::newlocale(categories, name.as_ptr(), std::ptr::null_mut()) };
        (!locale.is_null()).then(|| Self(locale))
    }

    /// `key` is empty at first.
    pub fn write_key(&self, text: &str, key: &mut Vec<u8>) {
        let text = [text.as_bytes(), &[0]].concat();
        let mut needed = text.len() * 8;
        loop {
            key.resize(needed + 1, 0);
            // SAFETY: the text ends in a zero byte, and no more than the given size is written.
            needed = unsafe { strxfrm_l(key.as_mut_ptr().cast(), text.as_ptr().cast(), key.len(), self.0) };
            if needed < key.len() {
                return key.truncate(needed);
            }
        }
    }

    pub fn lower(&self, character: char) -> char {
        // SAFETY: any code point is a valid argument.
        char::from_u32(unsafe { towlower_l(character.into(), self.0) }).unwrap_or(character)
    }

    pub fn upper(&self, character: char) -> char {
        // SAFETY: as above.
        char::from_u32(unsafe { towupper_l(character.into(), self.0) }).unwrap_or(character)
    }

    pub fn is(&self, class: CharacterClass, character: char) -> bool {
        let test = match class {
            CharacterClass::Alnum => iswalnum_l,
            CharacterClass::Alpha => iswalpha_l,
            CharacterClass::Digit => iswdigit_l,
            CharacterClass::Graph => iswgraph_l,
            CharacterClass::Lower => iswlower_l,
            CharacterClass::Print => iswprint_l,
            CharacterClass::Punct => iswpunct_l,
            CharacterClass::Space => iswspace_l,
            CharacterClass::Upper => iswupper_l,
        };
        // SAFETY: as above.
        unsafe { test(character.into(), self.0) != 0 }
    }
}

impl Drop for Locale {
    fn drop(&mut self) {
        // SAFETY: `newlocale` made it, and nothing else holds it.
        unsafe { libc::freelocale(self.0) }
    }
}
