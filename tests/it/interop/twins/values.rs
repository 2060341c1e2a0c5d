//! The values of a twin's `case.json`, in the test kit's spelling.

use parquet_variant::{Variant, VariantBuilder};
use parquet_variant_json::{JsonToVariant, VariantToJson};
use rowsmith::{DataType, Field, TypeKind};
use rowsmith_domain::keyed::{RowKind, VALUE_KIND};
use serde_json::{Value, json};

/// Java's `rows`, each as an array of `columns`.
pub(super) fn rows(rows: &Value, columns: &[Field]) -> Vec<Value> {
    let row_type = TypeKind::Row(columns.to_vec()).into();
    rows.as_array().unwrap().iter().map(|row| respelled(row, &row_type)).collect()
}

/// Java's `rows`, each as an array of `columns` and then the number of its kind.
pub(super) fn rows_with_kinds(java: &Value, columns: &[Field]) -> Vec<Value> {
    let mut rows = rows(java, columns);
    for (row, java) in rows.iter_mut().zip(java.as_array().unwrap()) {
        let kind = RowKind::named(java[VALUE_KIND].as_str().unwrap_or("+I")).unwrap();
        row.as_array_mut().unwrap().push(json!(kind as i8));
    }
    rows
}

fn respelled(java: &Value, of: &DataType) -> Value {
    if java.is_null() {
        return Value::Null;
    }
    let items = java.as_array().into_iter().flatten();
    if let Some((key, value)) = of.kind.entry_types() {
        let entry = |pair: &Value| json!([respelled(&pair[0], &key), respelled(&pair[1], &value)]);
        let mut entries = Vec::from_iter(items.map(entry));
        entries.sort_by_key(|entry| entry[0].to_string());
        return entries.into();
    }
    let text = java.as_str().unwrap_or_default();
    match &of.kind {
        TypeKind::Row(fields) => {
            fields.iter().map(|field| respelled(&java[&field.name], &field.data_type)).collect()
        }
        TypeKind::Array(element) => items.map(|item| respelled(item, element)).collect(),
        TypeKind::Float | TypeKind::Double => json!(text.parse::<f64>().unwrap()),
        TypeKind::Decimal { .. } => {
            json!(text.replace('.', "").parse::<i128>().unwrap().to_string())
        }
        TypeKind::Timestamp(_) | TypeKind::TimestampLtz(_) => json!(java.to_string()),
        TypeKind::Variant => {
            let mut builder = VariantBuilder::new();
            builder.append_json(text).unwrap();
            let (metadata, value) = builder.finish();
            json!([hex::encode(value), hex::encode(metadata)])
        }
        _ => java.clone(),
    }
}

/// Puts the JSON of each variant of `rows` in place of its bytes, which one value has many of.
pub(super) fn decode_variants(rows: &mut [Value], columns: &[Field]) {
    for at in (0..columns.len()).filter(|at| *columns[*at].kind() == TypeKind::Variant) {
        for cell in rows.iter_mut().map(|row| &mut row[at]).filter(|cell| !cell.is_null()) {
            let [value, metadata] =
                [0, 1].map(|part| hex::decode(cell[part].as_str().unwrap()).unwrap());
            *cell = Variant::try_new(&metadata, &value).unwrap().to_json_value().unwrap();
        }
    }
}
