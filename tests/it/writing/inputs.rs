//! Input columns: matched by name, in any layout, cast exactly.

use std::sync::Arc;

use arrow::array::*;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Float64Type, Int32Type, TimeUnit};
use rowsmith::ErrorKind;
use rowsmith::ports::{Clock, Zone};
use rowsmith_ports::MockClock;
use rowsmith_testkit::{batch, on_both_executors, on_executor, read, refused};
use serde_json::json;

fn column(array: impl Array + 'static) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable([("c", Arc::new(array) as ArrayRef, true)]).unwrap()
}

#[test]
fn columns_are_matched_by_name() {
    on_both_executors(async |sandbox| {
        let table = sandbox.table("a INT NOT NULL, b INT").await;
        table.append(batch("b INT, a INT", json!([[2, 1]]))).await.unwrap();
        table.append(batch("a INT", json!([[3]]))).await.unwrap();
        refused(
            table.append(batch("a INT, b INT, c INT", json!([[1, 2, 3]]))).await,
            ErrorKind::InvalidInput,
            "no column `c`",
        );
        refused(
            table.append(batch("a INT, a INT", json!([[1, 2]]))).await,
            ErrorKind::InvalidInput,
            "column `a` twice",
        );
        refused(
            table.append(batch("b INT", json!([[1]]))).await,
            ErrorKind::InvalidInput,
            "NOT NULL column `a`",
        );
        assert_eq!(read(table.scan()).await, json!([[1, 2], [3, null]]));
    });
}

#[test]
fn any_layout_of_text_is_taken_but_not_a_null() {
    on_both_executors(async |sandbox| {
        let table = sandbox.table("c STRING NOT NULL").await;
        let keyed = DataType::Dictionary(DataType::Int8.into(), DataType::Utf8.into());
        let runs = DataType::RunEndEncoded(
            Field::new("run_ends", DataType::Int32, false).into(),
            Field::new("values", DataType::Utf8, true).into(),
        );
        for layout in [DataType::LargeUtf8, DataType::Utf8View, keyed, runs] {
            let given = |texts: Vec<Option<&str>>| {
                column(cast(&StringArray::from(texts), &layout).unwrap())
            };
            table.append(given(vec![Some("skipped"), Some("x")]).slice(1, 1)).await.unwrap();
            refused(
                table.append(given(vec![Some("y"), None])).await,
                ErrorKind::InvalidInput,
                "column `c`, row 1: null",
            );
        }
        assert_eq!(read(table.scan()).await, json!([["x"], ["x"], ["x"], ["x"]]));
    });
}

#[test]
fn casts_are_exact_or_name_the_value() {
    let doubles = |values: [f64; 2]| column(Float64Array::from(values.to_vec()));
    let texts = |values: [&str; 2]| column(StringArray::from(values.to_vec()));
    let vectors = |second: Vec<Option<f64>>| {
        column(ListArray::from_iter_primitive::<Float64Type, _, _>([None, Some(second)]))
    };
    // The first row of each fits, and the second does not.
    let cases = [
        (
            "INT",
            column(Int64Array::from(vec![7, 1 << 31])),
            json!(7),
            "\"2147483648\" does not fit INT",
        ),
        ("INT", doubles([7.0, 7.9]), json!(7), "\"7.9\" does not fit"),
        ("INT", texts(["7", "seven"]), json!(7), "\"seven\" is not a valid INT"),
        ("BIGINT", column(UInt64Array::from(vec![1, u64::MAX])), json!(1), "does not fit"),
        (
            "DOUBLE",
            column(Int64Array::from(vec![1 << 53, (1 << 53) + 1])),
            json!(2_f64.powi(53)),
            "9007199254740993",
        ),
        ("FLOAT", doubles([f64::NAN, 0.1]), json!("NaN"), "\"0.1\" does not fit FLOAT"),
        ("DECIMAL(4, 2)", doubles([1.05, 1.055]), json!("105"), "does not fit DECIMAL(4, 2)"),
        ("BIGINT", doubles([-7.0, 2_f64.powi(53)]), json!(-7), "may be a rounded number"),
        ("INT", column(Float32Array::from(vec![7.0, 2_f32.powi(24)])), json!(7), "from 2^24 on"),
        ("DECIMAL(20, 0)", doubles([7.0, 1e19]), json!("7"), "may be a rounded number"),
        (
            "DECIMAL(38, 30)",
            doubles([0.3, f64::NAN]),
            json!(format!("3{}", "0".repeat(29))),
            "does not fit",
        ),
        (
            "DOUBLE",
            column(Decimal128Array::from(vec![1_000_000_000, 90_071_992_547_409_930_000_000_000])),
            json!(0.1),
            "9007199254740993",
        ),
        ("VARCHAR(2)", texts(["éé", "abc"]), json!("éé"), "does not fit VARCHAR(2)"),
        (
            "STRING",
            column(BinaryArray::from(vec![&b"a"[..], b"\xff"])),
            json!("a"),
            "does not fit STRING",
        ),
        (
            "TIMESTAMP(3)",
            column(TimestampNanosecondArray::from(vec![-1_000_000, 1])),
            json!("-1000000"),
            "does not fit",
        ),
        (
            "DATE",
            column(TimestampSecondArray::from(vec![86_400, 1])),
            json!(1),
            "does not fit DATE",
        ),
        ("VECTOR<FLOAT, 2>", vectors(vec![Some(1.0)]), json!(null), "1 elements, not 2"),
        ("VECTOR<FLOAT, 2>", vectors(vec![Some(1.0), None]), json!(null), "null is not a value"),
    ];
    on_executor("auto", async |sandbox| {
        for (of, given, stored, reason) in cases {
            let table = sandbox.table(&format!("c {of}")).await;
            let error = refused(table.append(given.clone()).await, ErrorKind::InvalidInput, reason);
            assert_eq!(
                error.cell().map(|cell| (cell.column.as_str(), cell.row)),
                Some(("c", 1)),
                "{of}"
            );
            table.append(given.slice(0, 1)).await.unwrap();
            assert_eq!(read(table.scan()).await, json!([[stored]]), "{of}");
        }
    });
}

#[test]
fn what_lies_under_a_null_is_not_judged() {
    on_both_executors(async |sandbox| {
        let nulls = Some(vec![false, true].into());
        let too_large: ArrayRef = Arc::new(Int32Array::from(vec![1000, 1]));
        let item = Arc::new(Field::new("x", DataType::Int32, true));
        let rows = StructArray::new([item.clone()].into(), vec![too_large.clone()], nulls.clone());
        let lists = FixedSizeListArray::new(item, 1, too_large, nulls);
        for (of, given) in
            [("ROW<x TINYINT NOT NULL>", column(rows)), ("ARRAY<TINYINT>", column(lists))]
        {
            let table = sandbox.table(&format!("c {of}")).await;
            table.append(given).await.unwrap();
            assert_eq!(read(table.scan()).await, json!([[null], [[1]]]));
        }
    });
}

#[test]
fn the_zone_applies_only_to_local_times_for_a_zoned_column() {
    on_executor("auto", async |sandbox| {
        let mut clock = MockClock::new();
        clock.expect_zone().returning(|| Zone::named("Asia/Shanghai"));
        clock
            .expect_now_millis()
            .returning(|| rowsmith::adapters::SystemClock::default().now_millis());
        let session = sandbox.session.clone().with_clock(Arc::new(clock));
        let eight_hours = TimestampSecondArray::from(vec![8 * 3600]);
        let zoned = column(eight_hours.clone().with_timezone("America/Lima"));

        let instants =
            session.open(sandbox.table("c TIMESTAMP_LTZ(3)").await.location()).await.unwrap();
        instants.append(column(eight_hours.clone())).await.unwrap();
        instants.append(zoned.clone()).await.unwrap();
        assert_eq!(read(instants.scan()).await, json!([["0"], ["28800000000000"]]));
        assert_eq!(
            read(instants.scan().filter_sql("c = '1970-01-01 08:00'").unwrap()).await,
            json!([["0"]])
        );

        let local = session.open(sandbox.table("c TIMESTAMP(3)").await.location()).await.unwrap();
        local.append(column(eight_hours)).await.unwrap();
        refused(
            local.append(zoned).await,
            ErrorKind::InvalidInput,
            "cannot be stored as TIMESTAMP(3)",
        );
        assert_eq!(read(local.scan()).await, json!([["28800000000000"]]));
    });
}

#[test]
fn a_new_table_takes_types_that_hold_every_value() {
    on_executor("auto", async |sandbox| {
        let vectors = FixedSizeListArray::from_iter_primitive::<Int32Type, _, _>(
            [Some([Some(1), Some(2)])],
            2,
        );
        let given: [(&str, ArrayRef); 3] = [
            ("unsigned", Arc::new(UInt64Array::from(vec![u64::MAX]))),
            ("vector", Arc::new(vectors)),
            ("nothing", Arc::new(NullArray::new(1))),
        ];
        let given = RecordBatch::try_from_iter_with_nullable(
            given.map(|(name, array)| (name, array, true)),
        )
        .unwrap();
        sandbox.session.write(&sandbox.path("t"), given).await.unwrap();
        let table = sandbox.session.open(&sandbox.path("t")).await.unwrap();
        let types: Vec<_> = table
            .schema()
            .await
            .unwrap()
            .fields
            .iter()
            .map(|column| column.data_type.to_string())
            .collect();
        assert_eq!(types, ["DECIMAL(20, 0)", "VECTOR<INT, 2>", "STRING"]);
        assert_eq!(read(table.scan()).await, json!([[u64::MAX.to_string(), [1, 2], null]]));

        let durations = column(new_null_array(&DataType::Duration(TimeUnit::Second), 1));
        refused(
            sandbox.session.write(&sandbox.path("u"), durations).await,
            ErrorKind::Unsupported,
            "column `c`",
        );
    });
}

#[test]
fn rows_are_measured_by_their_own_values_in_any_layout() {
    use rowsmith_compute::sizing::{array_bytes, split};
    let fixed =
        FixedSizeBinaryArray::try_from_iter((0..1_000_u128).map(u128::to_le_bytes)).unwrap();
    assert_eq!(split(&column(fixed), 10_000).len(), 2);
    let long = "x".repeat(1_000);
    let texts = StringArray::from_iter_values(
        (0..100).map(|n| if n < 50 { long.clone() } else { n.to_string() }),
    );
    let runs = DataType::RunEndEncoded(
        Field::new("run_ends", DataType::Int32, false).into(),
        Field::new("values", DataType::Utf8, true).into(),
    );
    for layout in [DataType::Dictionary(DataType::Int8.into(), DataType::Utf8.into()), runs] {
        let bytes = array_bytes(&cast(&texts, &layout).unwrap());
        assert!((50_000..52_000).contains(&bytes), "{layout}: {bytes}");
    }
}

#[test]
fn avro_refuses_nesting_that_it_could_not_read_back() {
    on_executor("auto", async |sandbox| {
        let nested = |depth| format!("c {}INT{}", "MAP<INT, ".repeat(depth), ">".repeat(depth));
        let table = sandbox.table_with(&nested(9), &[], &[("file.format", "avro")]).await;
        let rows = json!([[(0..9).fold(json!(1), |inner, _| json!([[1, inner]]))]]);
        table.append(batch(&nested(9), rows.clone())).await.unwrap();
        assert_eq!(read(table.scan()).await, rows);
        let deeper =
            rowsmith::Field::new("d", rowsmith_testkit::columns(&nested(10)).remove(0).data_type);
        refused(
            table.alter([rowsmith::SchemaChange::AddColumn(deeper)]).await,
            ErrorKind::Unsupported,
            "too deep for Avro",
        );
    });
}

#[test]
fn a_stored_date_is_never_read_as_a_bare_number() {
    on_executor("auto", async |sandbox| {
        let table = sandbox.table_with("c DATE", &[], &[("file.format", "avro")]).await;
        table.append(batch("c DATE", json!([[1]]))).await.unwrap();
        table.alter([rowsmith::SchemaChange::CommentTable(None)]).await.unwrap();
        let retype =
            |schema: &mut serde_json::Value| schema["fields"][0]["type"] = json!("TIMESTAMP(6)");
        crate::support::surgery::Patient::of(&table).edit_json("schema-1", retype);
        let next_day =
            table.scan().columns(["_ROW_ID"]).filter_sql("c = '1970-01-02 00:00:00'").unwrap();
        assert_eq!(read(next_day).await, json!([[0]]));
    });
}
