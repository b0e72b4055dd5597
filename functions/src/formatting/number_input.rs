//! `to_number`.

use scrim_types::{Error, Numeric, Result, Type, Value};

use super::number_template::{Item, Template};

pub(super) fn to_number(text: &str, template: &str) -> Result<Value> {
    if template.is_empty() {
        return Ok(Value::Null);
    }
    let template = Template::parse(template)?;
    if template.roman || template.scientific {
        return Err(Error::unsupported("\"RN\" or \"EEEE\" in input"));
    }
    let mut reader =
        Reader { template: &template, rest: text.chars(), sign: None, digits: String::new(), decimals: None };
    template.items.iter().for_each(|item| reader.item(*item));
    let number: Numeric = format!("{}{}", reader.sign.unwrap_or(' '), reader.digits).parse()?;
    let (shift, scale) = (template.shift.unwrap_or(0), reader.decimals.unwrap_or(0));
    if template.whole + shift + scale == 0 && !number.is_zero() {
        bail!(NUMERIC_VALUE_OUT_OF_RANGE, "numeric field overflow");
    }
    let precision = (template.whole + shift + scale).clamp(1, 1000);
    let fitted = Type::Numeric.fit(number.into(), Type::Numeric.typmod(&[precision as i32, scale as i32])?, true)?;
    match (fitted, template.shift) {
        (Value::Numeric(number), Some(_)) => Ok(number.mul(&Numeric::from(10).pow(&(-(shift as i64)).into())?)?.into()),
        (fitted, _) => Ok(fitted),
    }
}

struct Reader<'a> {
    template: &'a Template,
    rest: std::str::Chars<'a>,
    sign: Option<char>,
    digits: String,
    /// How many digits follow the point, once there is one.
    decimals: Option<usize>,
}

impl Reader<'_> {
    fn peek(&self) -> Option<char> {
        self.rest.clone().next()
    }

    fn take_if(&mut self, accept: impl Fn(char) -> bool) -> Option<char> {
        self.peek().filter(|&it| accept(it)).and_then(|_| self.rest.next())
    }

    /// Skips a character, unless it could be part of the number.
    fn skip_decoration(&mut self) {
        self.take_if(|it| !it.is_ascii_digit() && !".,+-".contains(it));
    }

    fn explicit_sign(&mut self, accepted: &str) {
        match self.take_if(|it| accepted.contains(it)) {
            Some(sign) => self.sign = Some(sign),
            None => self.skip_decoration(),
        }
    }

    fn item(&mut self, item: Item) {
        match item {
            Item::Nine | Item::Zero | Item::Point => self.digit(item != Item::Point),
            Item::Group if !self.template.fill_mode => _ = self.take_if(|it| it == ','),
            Item::Currency => self.skip_decoration(),
            Item::Ordinal(_) if !self.template.has_point => (0..2).for_each(|_| self.skip_decoration()),
            Item::Minus => self.explicit_sign("-"),
            Item::Plus => self.explicit_sign("+"),
            Item::Sign => self.explicit_sign("+-"),
            Item::Literal(_) => _ = self.rest.next(),
            Item::Group | Item::Ordinal(_) | Item::Roman(_) => {}
        }
    }

    fn has_digits(&self) -> bool {
        !matches!(self.digits.as_str(), "" | ".")
    }

    /// A digit position takes one character, and perhaps a space and a sign around it.
    fn digit(&mut self, may_lead: bool) {
        let template = self.template;
        self.take_if(|it| it == ' ');
        if self.sign.is_none() && may_lead && !self.has_digits() {
            let sign =
                self.take_if(|it| "+-".contains(it) || (it == '<' && template.brackets && !template.sign_leads()));
            self.sign = sign.map(|sign| if sign == '+' { '+' } else { '-' });
        }
        let Some(current) = self.rest.next() else { return };
        let used = match (current, self.decimals) {
            ('0'..='9', Some(decimals)) if decimals == template.fraction => return,
            ('0'..='9', decimals) => {
                self.decimals = decimals.map(|count| count + 1);
                true
            }
            ('.', None) if template.has_point => self.decimals.replace(0).is_none(),
            _ => false,
        };
        self.digits.extend(used.then_some(current));
        if self.sign.is_none() && self.has_digits() {
            self.sign = match template.anchored_sign {
                Some(_) if used => self.take_if(|it| "+-".contains(it)),
                None if template.has_minus || template.has_plus => Some(current).filter(|&it| "+-".contains(it)),
                _ => None,
            };
        }
    }
}
