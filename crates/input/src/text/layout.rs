//! Finds out, from a file's first lines, its format, its delimiter and where its rows are.

use std::cmp::Reverse;

use rowsmith_domain::{Error, Result};
use serde::de::IgnoredAny;

use super::csv::{Cell, Dialect};
use super::lines::Lines;
use super::sample::Sample;
use super::{footer, header};
use crate::files::Settings;
use crate::remedy::Remedy;
use crate::source::Source;
use crate::survey::Survey;
use crate::workbook::Sheet;

pub(super) const DELIMITERS: [char; 4] = [',', ';', '\t', '|'];

#[derive(Debug, Clone)]
pub(super) struct Layout {
    /// `None` for JSON Lines.
    pub(super) header: Option<Header>,
    /// The first line that is left out at the end.
    pub(super) footer_line: Option<u64>,
}

#[derive(Debug, Clone)]
pub(super) struct Header {
    pub(super) dialect: Dialect,
    /// Its line; 0 if the file has none.
    pub(super) line: u64,
    pub(super) cells: Vec<Cell>,
}

impl Layout {
    pub(super) fn detect(source: &Source, survey: &mut Survey<'_>) -> Result<Self> {
        let settings = survey.settings;
        let footer_line = footer::first_line(source, settings.footer_lines.unwrap_or(0))?;
        let mut lines = Lines::new(source, footer_line)?;
        let mut first = String::new();
        while first.trim().is_empty() {
            first = lines.next()?.ok_or_else(|| Error::invalid("it is empty"))?;
        }
        let first_line = lines.number();
        if let Some(sheet) = source.sheet() {
            let header = header_of_sheet(sheet, source, footer_line, survey)?;
            note_title(&header, first_line, source, survey);
            return Ok(Self { header: Some(header), footer_line });
        }
        if is_json_lines(&first, source, settings)? {
            return Ok(Self { header: None, footer_line });
        }
        let declared = declared_delimiter(&first);
        let skipped = match (settings.header_line, declared) {
            (Some(line), _) => line.saturating_sub(1),
            (None, Some(_)) => first_line,
            (None, None) => 0,
        };
        let sample = |delimiter: char| {
            let has_quotes = settings.quoting.unwrap_or(true);
            let mut lines = Lines::new(source, footer_line)?;
            lines.skip_through(skipped)?;
            let dialect = Dialect { delimiter, has_quotes, sheet: None, wording: settings.wording };
            Ok(Sample::read(lines, dialect))
        };
        let header = match settings.delimiter.or(declared) {
            Some(given @ ('"' | '\r' | '\n')) => {
                return Err(Error::invalid(format!("{given:?} cannot be the delimiter")));
            }
            Some(given) => header::find(sample(given)?, survey)?,
            None => {
                let samples = DELIMITERS.into_iter().map(sample).collect::<Result<_>>()?;
                header_of_best(samples, source, survey)?
            }
        };
        if declared.is_none() {
            note_title(&header, first_line, source, survey);
        }
        Ok(Self { header: Some(header), footer_line })
    }

    pub(super) fn delimiter(&self) -> Option<char> {
        self.header.as_ref().map(|header| header.dialect.delimiter)
    }
}

/// Whether a text whose first line is `first` must have an object on each line. Other JSON is
/// refused here or when its lines are read, since it would pass for CSV with one column.
fn is_json_lines(first: &str, source: &Source, settings: &Settings) -> Result<bool> {
    let squeezed = String::from_iter(first.chars().filter(|c| !c.is_whitespace()).take(8));
    let may_be_json = settings.delimiter.is_none();
    let is_whole_array = may_be_json && serde_json::from_str::<Vec<IgnoredAny>>(first).is_ok();
    if squeezed.starts_with("[{") || squeezed == "[" || is_whole_array {
        return Err(Error::invalid("it starts as a JSON array, but holds no objects"));
    }
    Ok(squeezed.starts_with('{')
        || source.is_named(&[".jsonl", ".ndjson"])
        || (may_be_json && source.is_named(&[".json"])))
}

fn header_of_sheet(
    sheet: &Sheet,
    source: &Source,
    footer_line: Option<u64>,
    survey: &mut Survey<'_>,
) -> Result<Header> {
    let settings = survey.settings;
    let mut lines = Lines::new(source, footer_line)?;
    lines.skip_through(settings.header_line.unwrap_or(0).saturating_sub(1))?;
    let sample = Sample::read(lines, Dialect::of_sheet(sheet.columns, settings.wording));
    let header = header::find(sample, survey)?;
    sheet.check_merges(header.line, footer_line)?;
    if let Some(note) = &sheet.note {
        survey.notes.add(format!("{source}: {note}"));
    }
    Ok(header)
}

fn note_title(header: &Header, first_line: u64, source: &Source, survey: &mut Survey<'_>) {
    if header.line > first_line && survey.settings.header_line.is_none() {
        survey.notes.add(format!(
            "{source}: the header is on line {}; the text above it is not loaded",
            header.line
        ));
    }
}

/// Excel reads and writes a first line such as `sep=;`.
fn declared_delimiter(line: &str) -> Option<char> {
    line.trim_end_matches(['\r', '\n']).trim_matches('"').strip_prefix("sep=")?.parse().ok()
}

/// The header under the delimiter that splits the file best, if one does.
fn header_of_best(
    mut samples: Vec<Sample>,
    source: &Source,
    survey: &Survey<'_>,
) -> Result<Header> {
    let is_tsv = source.is_named(&[".tsv", ".tab"]);
    let merit = |sample: &Sample| {
        let fits_name = is_tsv && sample.dialect.delimiter == '\t';
        (sample.most_known(&survey.names), sample.regularity(), fits_name)
    };
    let unsure = |why: String| {
        let remedy = survey.settings.wording.of(Remedy::Delimiter);
        Error::invalid(format!("{why}; say with {remedy} what stands between the cells"))
    };
    samples.sort_by_cached_key(|sample| Reverse(merit(sample)));
    let best = samples.remove(0);
    let rival = &samples[0];
    if best.width() > 1 && merit(&best) == merit(rival) {
        let delimiters = [&best, rival].map(|sample| format!("{:?}", sample.dialect.delimiter));
        return Err(unsure(format!("{} split its lines equally well", delimiters.join(" and "))));
    }
    let header = header::find(best, survey)?;
    if let [only] = &header.cells[..]
        && !only.quoted
        && survey.names.find(&only.text).is_none()
        && let Some(delimiter) = only.text.chars().find(|c| DELIMITERS.contains(c))
    {
        let line = header.line;
        return Err(unsure(format!("{delimiter:?} splits line {line}, but not the rest alike")));
    }
    Ok(header)
}
