//! Numbers as people write them: `1234.5`, `1,234.5`, `1.234,5`, `1 234,5`.

use std::borrow::Cow;

use crate::files::DecimalMark;
use crate::workbook::FIRST_INEXACT;

/// The two conventions for numbers, in the order of their [`Readings`].
pub(super) const MARKS: [DecimalMark; 2] = [DecimalMark::Point, DecimalMark::Comma];

/// What a text means under each of two conventions, if it is valid there.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Readings<T>(pub(super) [Option<T>; 2]);

impl<T> Readings<T> {
    pub(super) fn any(&self) -> bool {
        self.0.iter().any(Option::is_some)
    }
}

/// The number in plain notation, with a decimal point and with a decimal comma.
pub(super) fn readings(text: &str) -> Readings<Cow<'_, str>> {
    Readings(MARKS.map(|mark| plain(text, mark)))
}

/// `text` without grouping and with a decimal point, if it is a number under `mark`.
pub(super) fn plain(text: &str, mark: DecimalMark) -> Option<Cow<'_, str>> {
    let (point, group) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    let is_group = |c: char| c == group || matches!(c, '\u{a0}' | '\u{202f}' | '\'' | '’');
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let text = text.trim();
    let unsigned = text.strip_prefix(['-', '+', '−']).unwrap_or(text);
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once(point).unwrap_or((mantissa, ""));
    let mut groups = whole.split(is_group);
    let first = groups.next()?;
    let is_grouped = first.len() < whole.len();
    let is_valid = is_digits(first)
        && is_digits(fraction)
        && first.len() + fraction.len() > 0
        && exponent.parse::<i16>().is_ok()
        && (!is_grouped || ((1..=3).contains(&first.len()) && !first.starts_with('0')))
        && groups.all(|group| group.len() == 3 && is_digits(group));
    is_valid.then(|| match is_grouped || text.contains([',', '−']) {
        true => text.replace(is_group, "").replace(point, ".").replace('−', "-").into(),
        false => text.into(),
    })
}

/// Whether a `BIGINT` prints `plain` back as it is.
pub(super) fn is_integer(plain: &str) -> bool {
    !is_code(plain) && plain != "-0" && plain.parse::<i64>().is_ok()
}

/// Whether a `DOUBLE` keeps every digit of `plain`.
pub(super) fn is_double(plain: &str) -> bool {
    const ALWAYS_KEPT: usize = 15;
    let significant = |text: &str| {
        let mantissa = text.split(['e', 'E']).next().unwrap_or_default();
        String::from_iter(mantissa.chars().filter(char::is_ascii_digit))
            .trim_matches('0')
            .to_owned()
    };
    if is_code(plain) || (!plain.contains(['.', 'e', 'E']) && plain.parse::<i64>().is_err()) {
        return false;
    }
    if plain.len() <= ALWAYS_KEPT && !plain.contains(['e', 'E']) {
        return true;
    }
    let digits = significant(plain);
    let printed = |x: f64| [format!("{x:e}"), format!("{x:.*e}", digits.len().clamp(1, 800) - 1)];
    plain.parse().is_ok_and(|x: f64| {
        x.is_finite() && printed(x).iter().any(|text| significant(text) == digits)
    })
}

/// Whether `plain` is like `12E3`, with neither a point nor a sign after the E, as codes can be.
pub(super) fn has_bare_exponent(plain: &str) -> bool {
    plain.contains(['e', 'E']) && !plain.contains(['.', '+', '-'])
}

/// Whether `text` is a number with a sign of currency or percent, such as `$12` or `5 %`.
pub(super) fn is_amount(text: &str) -> bool {
    let bare = text.trim().trim_matches(['$', '€', '£', '¥', '₹', '%']);
    bare.len() < text.trim().len() && readings(bare).any()
}

/// A leading zero or plus sign marks a code such as `007` or a phone number.
fn is_code(plain: &str) -> bool {
    plain.starts_with('+')
        || matches!(plain.trim_start_matches('-').as_bytes(), [b'0', b'0'..=b'9', ..])
}

/// Whether `text` is one of the words for a float that is not finite.
pub(super) fn is_not_finite(text: &str) -> bool {
    ["nan", "inf", "infinity"]
        .iter()
        .any(|word| text.trim().trim_start_matches('-').eq_ignore_ascii_case(word))
}

/// Whether `plain` is what a spreadsheet makes of a long integer: `1.23457E+15`.
pub(super) fn is_rounded(plain: &str) -> bool {
    let parts = plain.split_once('.').and_then(|(_, rest)| rest.split_once("E+"));
    let is_beyond_doubles = || plain.parse().is_ok_and(|x: f64| x.abs() >= FIRST_INEXACT);
    parts.is_some_and(|(fraction, exponent)| {
        exponent.parse().is_ok_and(|digits: usize| digits > fraction.len()) || is_beyond_doubles()
    })
}
