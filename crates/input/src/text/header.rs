//! Finds the header among a file's first records.
//!
//! What stands above it is not loaded. So lines count as a title only if they cannot plausibly be a
//! header or rows themselves.

use rowsmith_domain::types::ROW_ID;
use rowsmith_domain::{Error, Result};

use super::csv::Cell;
use super::layout::Header;
use super::sample::{Sample, Sampled};
use super::value::is_null_word;
use super::{dates, numbers};
use crate::names::{Names, Purpose};
use crate::remedy::Remedy;
use crate::survey::Survey;

/// Why no record can be taken for the header.
struct Doubt {
    line: u64,
    why: String,
}

pub(super) fn find(mut sample: Sample, survey: &Survey<'_>) -> Result<Header> {
    let names = &survey.names;
    let dialect = sample.dialect;
    let Some(first) = sample.records.first() else {
        return Err(sample.error.unwrap_or_else(|| Error::invalid("it has no header")));
    };
    let most_known = sample.most_known(names);
    let is_bare_list = most_known == 0 && matches!(&first.cells[..], [only] if is_value(only));
    if is_bare_list && matches!(names.purpose(), Purpose::DeleteIds) {
        let cells = vec![Cell { text: ROW_ID.to_owned(), quoted: false }];
        return Ok(Header { dialect, line: 0, cells });
    }
    let index = if survey.settings.header_line.is_some() {
        Ok(0)
    } else if most_known > 0 {
        by_names(&sample.records, names, most_known)
    } else {
        by_shape(&sample)
    };
    let index = index.map_err(|Doubt { line, why }| {
        let remedy = dialect.wording.of(Remedy::HeaderLine);
        Error::invalid(format!("line {line} {why}; say with {remedy} which line names the columns"))
    })?;
    let Sampled { line, cells, .. } = sample.records.swap_remove(index);
    Ok(Header { dialect, line, cells })
}

/// The record that names the most columns of the table, unless rows stand above it.
fn by_names(records: &[Sampled], names: &Names, most_known: usize) -> Result<usize, Doubt> {
    let index = records.iter().position(|record| record.known(names) == most_known).unwrap_or(0);
    let header = &records[index];
    let width = header.filled();
    for above in &records[..index] {
        let has_shape =
            above.cells.len() >= width && (width / 2 + 1..=width).contains(&above.filled());
        let is_title = header.follows_gap || (is_sentence(above) && !is_sentence(header));
        if has_shape && (is_value(&above.cells[0]) || !is_title) {
            let why = format!("looks like a row, but the header is on line {}", header.line);
            return Err(Doubt { line: above.line, why });
        }
    }
    Ok(index)
}

/// The first of the widest records, if all above it is a title.
fn by_shape(sample: &Sample) -> Result<usize, Doubt> {
    let records = &sample.records[..];
    let may_be_title = |record: &Sampled| Doubt {
        line: record.line,
        why: "may be a title or the header".to_owned(),
    };
    let widest = records.iter().map(Sampled::filled).max().unwrap_or(0);
    let mut index = records.iter().position(|record| record.filled() == widest).unwrap_or(0);
    if sample.width() == 1 {
        index = 0;
    } else if !is_title(&records[..index], &records[index..]) {
        // With a narrower record as the header, the wider one is refused as the ragged row it is.
        let narrower = records[..index].iter().position(|record| record.filled() > 1);
        index = narrower.ok_or_else(|| may_be_title(&records[0]))?;
    }
    let header = &records[index];
    if let Some(cell) = header.cells.iter().find(|cell| is_value(cell)) {
        let why = format!("would name the columns, but {:?} looks like a value", cell.text);
        return Err(Doubt { line: header.line, why });
    }
    if has_rival(header, &records[index + 1..]) {
        return Err(may_be_title(header));
    }
    Ok(index)
}

/// Whether `above` can only be a title for `table`, which is a header with its rows.
fn is_title(above: &[Sampled], table: &[Sampled]) -> bool {
    let [header, rows @ ..] = table else { return false };
    let has_values = heads_values(rows);
    match Vec::from_iter(above.iter().filter(|record| record.filled() > 1))[..] {
        [] if above.is_empty() || has_values => true,
        // They could also be the start of one column of text, such as `Smith, John`.
        [] => {
            let is_worded = !rows.is_empty() && above.iter().all(is_sentence);
            !is_sentence(header) && (header.follows_gap || is_worded)
        }
        [split] => has_values && (header.follows_gap || is_sentence(split)),
        // Two lines with several cells are a table of their own.
        _ => false,
    }
}

/// Whether `header` could be a title that has as many cells as the true header right below it.
fn has_rival(header: &Sampled, below: &[Sampled]) -> bool {
    let [next, rows @ ..] = below else { return false };
    if next.filled() != header.filled() || next.cells.iter().any(is_value) {
        return false;
    }
    let signs = [
        next.follows_gap && rows.first().is_some_and(|row| !row.follows_gap),
        is_sentence(header) && !is_sentence(next),
        heads_values(rows),
        !next.cells.iter().any(|cell| is_null_word(&cell.text))
            && (0..next.filled()).all(|column| has_only_values(rows, column)),
    ];
    signs.into_iter().filter(|sign| *sign).count() >= 2
}

/// Whether some column of `rows` has numbers or dates, and nothing else.
fn heads_values(rows: &[Sampled]) -> bool {
    let width = rows.iter().map(Sampled::filled).max().unwrap_or(0);
    (0..width).any(|column| has_only_values(rows, column))
}

fn has_only_values(rows: &[Sampled], column: usize) -> bool {
    let cells = rows.iter().filter_map(|row| row.cells.get(column));
    let mut given = cells.filter(|cell| !cell.is_blank()).peekable();
    given.peek().is_some() && given.all(is_value)
}

/// Whether it reads as prose: several words in one cell, or a space after every delimiter.
fn is_sentence(record: &Sampled) -> bool {
    match &record.cells[..record.filled()] {
        [only] => only.text.trim().contains(' '),
        cells => cells.iter().skip(1).all(|cell| cell.text.starts_with(' ')),
    }
}

fn is_value(cell: &Cell) -> bool {
    numbers::readings(&cell.text).any() || dates::parse(&cell.text).is_some()
}
