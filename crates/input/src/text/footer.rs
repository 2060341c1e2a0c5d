//! Lines below the rows: a source, a date or a sum.

use std::collections::VecDeque;

use rowsmith_domain::{Error, Result};

use super::layout::DELIMITERS;
use super::lines::Lines;
use super::numbers;
use super::records::{Record, Records};
use super::value::Value;
use crate::remedy::Remedy;
use crate::source::Source;
use crate::survey::Survey;

const TOTAL_LABELS: [&str; 4] = ["total", "totals", "grand total", "sum"];

/// The first of the last `count` lines that are not empty.
pub(super) fn first_line(source: &Source, count: usize) -> Result<Option<u64>> {
    if count == 0 {
        return Ok(None);
    }
    let mut lines = Lines::new(source, None)?;
    let mut last = VecDeque::new();
    while let Some(line) = lines.next()? {
        if line.contains(|c: char| !c.is_whitespace() && !DELIMITERS.contains(&c)) {
            last.push_back(lines.number());
        }
        if last.len() > count {
            last.pop_front();
        }
    }
    Ok(last.front().copied())
}

/// Refuses a `last` row that adds up the others, and notes one that only looks like a footer.
pub(super) fn check(
    last: &Record,
    reread: impl FnOnce() -> Result<Records>,
    source: &Source,
    survey: &mut Survey<'_>,
) -> Result<()> {
    let given = Vec::from_iter(last.values.iter().filter(|value| !value.is_null()));
    let label = given.first().and_then(|value| value.text()).unwrap_or_default();
    let label = label.trim().trim_end_matches(':').to_lowercase();
    let is_total = TOTAL_LABELS.contains(&label.as_str());
    let is_remark = last.follows_gap && given.len() == 1;
    if last.values.len() == 1 || !(is_total || is_remark) {
        return Ok(());
    }
    let [leave_out, load] =
        [1, 0].map(|lines| survey.settings.wording.of(Remedy::FooterLines(lines)));
    if is_total && adds_up(last, reread()?)? {
        return Err(Error::invalid(format!(
            "line {} is the total of the rows above; leave it out with {leave_out}, or load it \
             with {load}",
            last.line
        )));
    }
    survey.notes.add(format!(
        "{source}: line {} is loaded as a row; if it is a footer, give {leave_out}",
        last.line
    ));
    Ok(())
}

/// Whether a number in `last` is the sum of its column in the records above, under either mark.
fn adds_up(last: &Record, records: Records) -> Result<bool> {
    let mut sums = vec![[0.0; 2]; last.values.len()];
    for record in records {
        let record = record?;
        if record.line == last.line {
            break;
        }
        for (sum, value) in sums.iter_mut().zip(&record.values) {
            let [with_point, with_comma] = amounts(value);
            *sum = [sum[0] + with_point, sum[1] + with_comma];
        }
    }
    let is_close = |(sum, total): (f64, f64)| (sum - total).abs() < total.abs() * 1e-9;
    let mut columns = sums.into_iter().zip(&last.values);
    Ok(columns.any(|(sums, total)| sums.into_iter().zip(amounts(total)).any(is_close)))
}

/// What `value` adds to a sum under each decimal mark.
fn amounts(value: &Value) -> [f64; 2] {
    let readings = numbers::readings(value.text().unwrap_or_default());
    readings.0.map(|plain| plain.and_then(|plain| plain.parse().ok()).unwrap_or(0.0))
}
