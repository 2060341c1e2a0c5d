//! Values as Java prints and casts them. The floats and zone offsets are those of JDK 17.

use rowsmith_domain::datum::Datum;
use rowsmith_domain::expr::cast::describe;
use rowsmith_domain::java::cast;
use rowsmith_domain::java::text::{Jdk, float};
use rowsmith_domain::text;
use rowsmith_domain::zone::Zone;

use crate::{assert_refused, kind};

#[test]
fn floats_have_the_digits_of_their_jdk() {
    let cases = [
        ("DOUBLE", "2e23", "1.9999999999999998E23", "2.0E23"),
        ("DOUBLE", "4611686018427387904", "4.6116860184273879E18", "4.611686018427388E18"),
        ("DOUBLE", "2.82879384806159e17", "2.82879384806159008E17", "2.82879384806159E17"),
        ("DOUBLE", "5.684341886080802e-14", "5.6843418860808015E-14", "5.684341886080802E-14"),
        ("DOUBLE", "-1234567.125", "-1234567.125", "-1234567.125"),
        ("DOUBLE", "9999999", "9999999.0", "9999999.0"),
        ("DOUBLE", "0.001", "0.001", "0.001"),
        ("DOUBLE", "0.0009999", "9.999E-4", "9.999E-4"),
        ("DOUBLE", "-0.0", "-0.0", "-0.0"),
        ("DOUBLE", "-inf", "-Infinity", "-Infinity"),
        ("FLOAT", "123456792", "1.23456792E8", "1.2345679E8"),
        ("FLOAT", "5.3110353e25", "5.3110352E25", "5.3110353E25"),
        ("FLOAT", "3.4028235e38", "3.4028235E38", "3.4028235E38"),
        ("FLOAT", "0.3", "0.3", "0.3"),
    ];
    for (of, value, before, since) in cases {
        let Ok(Datum::Float(x)) = text::parse(&kind(of), value, &Zone::unknown()) else {
            unreachable!()
        };
        assert_eq!(
            [Jdk::Before19, Jdk::Since19].map(|jdk| float(x, &kind(of), jdk)),
            [before, since]
        );
    }
}

#[test]
fn a_printed_float_reads_back_as_itself() {
    let mut bits = 1_u64;
    for _ in 0..5_000 {
        bits = bits.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let double = f64::from_bits(bits);
        let single = f32::from_bits((bits >> 32) as u32);
        for jdk in [Jdk::Before19, Jdk::Since19] {
            let printed = float(double, &kind("DOUBLE"), jdk);
            assert_eq!(format!("{:?}", printed.parse::<f64>().unwrap()), format!("{double:?}"));
            let printed = float(single.into(), &kind("FLOAT"), jdk);
            assert_eq!(format!("{:?}", printed.parse::<f32>().unwrap()), format!("{single:?}"));
        }
    }
}

fn cast(from: &str, value: &str, to: &str) -> rowsmith_domain::Result<String> {
    let zone = Zone::named("Europe/Oslo");
    let value = text::parse(&kind(from), value, &zone).unwrap();
    Ok(describe(&cast::apply(&value, &kind(from), &kind(to), &zone)?, &kind(to), &zone))
}

#[test]
fn casts_cut_pad_wrap_and_round_as_javas() {
    let cases = [
        ("STRING", "bjørk", "VARCHAR(3)", "bjø"),
        ("STRING", "ø", "CHAR(3)", "ø  "),
        ("BYTES", "abc", "VARBINARY(2)", "ab"),
        ("STRING", "a", "BINARY(3)", "a\0\0"),
        ("BIGINT", "12345", "VARCHAR(2)", "12"),
        ("BOOLEAN", "true", "CHAR(5)", "true "),
        ("TIME(3)", "01:02:03", "STRING", "01:02:03.0"),
        ("TIMESTAMP_LTZ(3)", "2024-07-01 10:00:00Z", "STRING", "2024-07-01 12:00:00.000"),
        ("BIGINT", "4294967297", "INT", "1"),
        ("INT", "200", "TINYINT", "-56"),
        ("INT", "2", "BOOLEAN", "true"),
        ("BIGINT", "16777217", "FLOAT", "16777216.0"),
        ("DOUBLE", "-2.9", "INT", "-2"),
        ("DOUBLE", "1e20", "INT", "2147483647"),
        ("DOUBLE", "1e20", "SMALLINT", "-1"),
        ("DOUBLE", "0.1", "FLOAT", "0.1"),
        ("DOUBLE", "1.005", "DECIMAL(5, 2)", "1.01"),
        ("DECIMAL(9, 3)", "-1.245", "DECIMAL(9, 2)", "-1.25"),
        ("DECIMAL(9, 3)", "-1.244", "DECIMAL(9, 2)", "-1.24"),
        ("DECIMAL(9, 2)", "123.45", "DECIMAL(4, 2)", "NULL"),
        ("DECIMAL(9, 2)", "-1.99", "INT", "-1"),
        ("DECIMAL(9, 2)", "0.1", "DOUBLE", "0.1"),
        ("STRING", "1.555", "DECIMAL(9, 2)", "1.56"),
        ("STRING", "2024-07-01 10:00:00.987", "TIMESTAMP(1)", "2024-07-01 10:00:00.9"),
        ("TIMESTAMP(3)", "2024-07-01 10:00:00.987", "TIMESTAMP(0)", "2024-07-01 10:00:00"),
        ("TIMESTAMP(3)", "1969-07-01 10:00:00.987", "TIMESTAMP(0)", "1969-07-01 10:00:01"),
        ("TIMESTAMP(9)", "1969-07-01 10:00:00.9876543", "TIMESTAMP(4)", "1969-07-01 10:00:00.9876"),
        ("TIMESTAMP(3)", "2024-03-31 02:30:00", "TIMESTAMP_LTZ(3)", "2024-03-31 03:30:00"),
        ("TIMESTAMP_LTZ(3)", "2024-07-01 23:00:00Z", "DATE", "2024-07-02"),
        ("TIMESTAMP(3)", "2024-07-01 10:00:00.5", "TIME(3)", "10:00:00.5"),
        ("TIMESTAMP(3)", "1970-01-02 00:00:00.5", "BIGINT", "86400"),
        ("BIGINT", "86400", "TIMESTAMP(3)", "1970-01-02 00:00:00"),
        ("DATE", "2024-07-01", "TIMESTAMP_LTZ(3)", "2024-07-01 00:00:00"),
    ];
    for (from, value, to, expected) in cases {
        assert_eq!(cast(from, value, to).unwrap(), expected, "{from} {value} as {to}");
    }
    assert_refused(cast("STRING", "one", "INT"), "cannot be read as INT");
    assert!(!cast::can_cast(&kind("DATE"), &kind("INT")));
}

#[test]
fn javas_old_zone_class_knows_no_rules_before_1900() {
    let offset = |zone, year| {
        Zone::named(zone).java_offset(format!("{year}-07-01T00:00:00").parse().unwrap()).unwrap()
    };
    assert_eq!(
        [1850, 1900, 2024].map(|year| offset("Asia/Shanghai", year)),
        [28_800, 29_143, 28_800]
    );
    assert_eq!([1850, 2024].map(|year| offset("America/New_York", year)), [-18_000, -14_400]);
}
