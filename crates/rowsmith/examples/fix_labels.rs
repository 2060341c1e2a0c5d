//! Loads some labels into `wh/db.db/pets`, corrects one and deletes another.

use std::sync::Arc;

use rowsmith::arrow::array::{ArrayRef, RecordBatch, StringArray};
use rowsmith::{Assignments, col};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let labels: ArrayRef = Arc::new(StringArray::from(vec!["cat", "dgo", "spam"]));
    rowsmith::write("wh/db.db/pets", RecordBatch::try_from_iter([("label", labels)])?).await?;

    let table = rowsmith::open("wh/db.db/pets").await?;
    let corrected = Assignments::new().set_sql("label = 'dog'")?;
    table.update_where(col("label").equals("dgo"), corrected).await?;
    let outcome = table.delete_where(col("label").equals("spam")).await?;
    println!("{outcome:?}");
    Ok(())
}
