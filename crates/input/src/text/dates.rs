//! Dates and times as people write them: `31.12.2026`, `Dec 31, 2026`, `12/31/2026 5:30 PM`.

use chrono::{Month, NaiveDate, NaiveTime, Weekday};

use super::numbers::Readings;

/// A date, and perhaps a time of day.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Moment<'a> {
    /// The day if the day comes first, and if the month does. Both are `None` for a short year.
    pub(super) dates: Readings<NaiveDate>,
    pub(super) time: Option<NaiveTime>,
    /// `Z`, `+01:00` or the like; empty for a local time.
    pub(super) offset: &'a str,
}

impl Moment<'_> {
    /// ISO 8601 for `date`, one of its readings.
    pub(super) fn iso(&self, date: NaiveDate) -> String {
        self.time.map_or_else(|| date.to_string(), |time| format!("{date}T{time}{}", self.offset))
    }
}

pub(super) fn parse(text: &str) -> Option<Moment<'_>> {
    const LONGEST: usize = 64;
    let text = Some(text.trim()).filter(|text| (6..=LONGEST).contains(&text.len()))?;
    let Some(colon) = text.find(':') else {
        return Some(Moment { dates: dates(text)?, time: None, offset: "" });
    };
    let date = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
    let (time, offset) = time(&text[date.len()..])?;
    Some(Moment {
        dates: dates(date.strip_suffix([' ', 'T', 't'])?.trim_end_matches([' ', ',']))?,
        time: Some(time),
        offset,
    })
}

/// Whether `text` is like `2026.1.2`, as versions are written and dates seldom are.
pub(super) fn is_like_a_version(text: &str) -> bool {
    let lengths = Vec::from_iter(text.trim().split('.').map(str::len));
    matches!(lengths[..], [4, 1, 1 | 2] | [4, 2, 1])
}

/// A time of day, and the offset after it.
pub(super) fn time(text: &str) -> Option<(NaiveTime, &str)> {
    let (clock, offset) =
        text.split_at(text.find(['+', '-', 'Z', 'z', 'U', 'G']).unwrap_or(text.len()));
    let is_numeric = |offset: &str| {
        let digits = offset.strip_prefix(['+', '-']).map(|rest| rest.replace(':', ""));
        digits.is_some_and(|digits| {
            matches!(digits.len(), 2 | 4) && digits.bytes().all(|byte| byte.is_ascii_digit())
        })
    };
    let offset = match offset {
        "Z" | "z" | "UTC" | "GMT" => "Z",
        _ if offset.is_empty() || is_numeric(offset) => offset,
        _ => return None,
    };
    // chrono would drop a tenth digit.
    let fraction = clock
        .split_once('.')
        .map_or("", |(_, digits)| digits.trim_end_matches(|c| !matches!(c, '1'..='9')));
    let parse = |pattern| NaiveTime::parse_from_str(clock.trim(), pattern).ok();
    let time =
        ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p"].into_iter().find_map(parse)?;
    (fraction.len() <= 9).then_some((time, offset))
}

fn dates(text: &str) -> Option<Readings<NaiveDate>> {
    let mut parts =
        text.split([' ', ',', '.', '/', '-']).filter(|part| !part.is_empty()).peekable();
    parts.next_if(|first| first.parse::<Weekday>().is_ok());
    let (Some(a), Some(b), Some(c), None) =
        (parts.next(), parts.next(), parts.next(), parts.next())
    else {
        return None;
    };
    let number =
        |part: &str| part.parse::<u32>().ok().filter(|_| part.len() <= 2 && !part.starts_with('+'));
    let day = |part: &str| {
        number(
            ["st", "nd", "rd", "th"].iter().find_map(|end| part.strip_suffix(end)).unwrap_or(part),
        )
    };
    let name = |part: &str| {
        part.replace("Sept", "Sep")
            .replace("Sepember", "September")
            .parse::<Month>()
            .ok()
            .map(|m| m.number_from_month())
    };
    let year =
        |part: &str| part.parse::<i32>().ok().filter(|_| part.len() == 4 && !part.starts_with('+'));
    let date =
        |year: i32, month: Option<u32>, of: &str| NaiveDate::from_ymd_opt(year, month?, day(of)?);
    // Numbers that only spaces or commas part are a list.
    let mark = ['/', '-', '.']
        .into_iter()
        .find(|mark| text.matches(*mark).count() == 2 && !text.starts_with('-'));
    let month = |part: &str| name(part).or(number(part).filter(|_| mark.is_some()));
    let readings = match (year(a), year(c)) {
        (Some(year), _) => [date(year, month(b), c); 2],
        (_, Some(year)) if name(a).is_some() => [date(year, name(a), b); 2],
        // No country puts the month first between dots.
        (_, Some(year)) if name(b).is_some() || mark == Some('.') => [date(year, month(b), a); 2],
        (_, Some(year)) => [date(year, month(b), a), date(year, month(a), b)],
        _ => {
            let could_be =
                |month, of| c.len() == 2 && number(c).is_some() && date(2000, month, of).is_some();
            let is_version = mark == Some('.') && (a.len() < 2 || b.len() < 2);
            return ((could_be(month(b), a) || could_be(month(a), b)) && !is_version)
                .then_some(Readings([None; 2]));
        }
    };
    Some(Readings(readings)).filter(Readings::any)
}
