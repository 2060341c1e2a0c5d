//! Values from text, and bounds.

use rowsmith_domain::datum::Datum;
use rowsmith_domain::stats::{ColumnStats, StatsMode};
use rowsmith_domain::text;
use rowsmith_domain::zone::Zone;

use crate::{assert_refused, kind};

fn parse(of: &str, spelled: &str) -> rowsmith_domain::Result<Datum> {
    text::parse(&kind(of), spelled, &Zone::named("Europe/Oslo"))
}

#[test]
fn text_becomes_the_exact_value() {
    const HOUR: i128 = 3_600_000_000_000;
    let cases = [
        ("BIGINT", " -9223372036854775808 ", Datum::Int(i64::MIN)),
        ("INT", "1.20e2", Datum::Int(120)),
        ("DECIMAL(5, 2)", "-.5", Datum::Decimal(-50)),
        ("DATE", "1970-01-02 00:00", Datum::Int(1)),
        ("TIMESTAMP(3)", "1969-12-31T23:59:59.999", Datum::Timestamp(-1_000_000)),
        ("TIMESTAMP_LTZ(0)", "1970-01-01 02:00", Datum::Timestamp(HOUR)),
        ("TIMESTAMP_LTZ(0)", "1970-01-01 02:00-03", Datum::Timestamp(5 * HOUR)),
    ];
    for (of, spelled, expected) in cases {
        assert_eq!(parse(of, spelled), Ok(expected), "{of} {spelled}");
    }
}

#[test]
fn text_is_never_rounded_or_guessed() {
    let cases = [
        ("INT", "7.9", "does not fit INT"),
        ("TINYINT", "128", "does not fit"),
        ("BIGINT", "1e9999", "does not fit"),
        ("DECIMAL(5, 2)", "0.001", "does not fit"),
        ("FLOAT", "1e39", "does not fit"),
        ("DATE", "01-02-03", "not a valid DATE"),
        ("DATE", "2026-02-30", "not a valid DATE"),
        ("TIME(3)", "23:59:60", "not a valid TIME"),
        ("TIMESTAMP(6)", "2026-01-01 00:00+01:00", "zone offset"),
        ("TIMESTAMP_LTZ(6)", "2026-01-01 00:00 CET", "not a valid"),
        ("TIMESTAMP_LTZ(6)", "2026-03-29 02:30", "does not exist in Europe/Oslo"),
        ("TIMESTAMP_LTZ(6)", "2026-10-25 02:30", "occurs twice"),
    ];
    for (of, spelled, cause) in cases {
        assert_refused(parse(of, spelled), cause);
    }
    assert_refused(
        text::parse(&kind("TIMESTAMP_LTZ(6)"), "2026-01-01", &Zone::named("CST")),
        "set TZ",
    );
}

#[test]
fn a_cut_maximum_is_raised() {
    let reduced = |value: Datum| {
        let stats = ColumnStats::constant(value, 1).reduced(StatsMode::Truncate(2), 1);
        stats.min.zip(stats.max)
    };
    let text = |text: &str| Datum::Text(text.to_owned());
    assert_eq!(reduced(text("ab")), Some((text("ab"), text("ab"))));
    assert_eq!(reduced(text("aéz")), Some((text("aé"), text("aê"))));
    assert_eq!(reduced(text("a\u{d7ff}z")), Some((text("a\u{d7ff}"), text("a\u{e000}"))));
    assert_eq!(
        reduced(Datum::Bytes(vec![1, 255, 0])),
        Some((Datum::Bytes(vec![1, 255]), Datum::Bytes(vec![2])))
    );
    assert_eq!(reduced(Datum::Bytes(vec![255; 3])), None);
    assert_eq!(reduced(Datum::Float(f64::NAN)), None);
}
