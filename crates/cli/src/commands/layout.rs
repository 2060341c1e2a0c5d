//! The lists of a table's partitions and files.

use indicatif::HumanBytes;
use rowsmith::Result;

use super::Context;
use crate::args::Named;
use crate::output::Grid;

pub(super) async fn partitions(context: &Context, named: &Named) -> Result<()> {
    let partitions = context.open(named).await?.partitions().await?;
    let rows = partitions.iter().map(|each| {
        let size = HumanBytes(each.bytes).to_string();
        vec![each.partition.clone(), each.rows.to_string(), each.files.to_string(), size]
    });
    context.report(&grid(&["partition", "rows", "files", "size"], rows.collect()), &partitions)
}

pub(super) async fn files(context: &Context, named: &Named) -> Result<()> {
    let table = context.open(named).await?;
    let files = table.files().await?;
    let root = format!("{}/", table.location());
    let rows = files.iter().map(|each| {
        let name = each.location.strip_prefix(&root).unwrap_or(&each.location).to_owned();
        let size = HumanBytes(each.bytes).to_string();
        vec![each.level.to_string(), each.rows.to_string(), size, name]
    });
    context.report(&grid(&["level", "rows", "size", "file"], rows.collect()), &files)
}

fn grid(header: &[&str], rows: Vec<Vec<String>>) -> String {
    let header = Vec::from_iter(header.iter().map(ToString::to_string));
    let grid = Grid::fitting(&header, &rows);
    let mut lines = vec![grid.heading(&header)];
    lines.extend(rows.iter().map(|row| grid.line(row)));
    lines.join("\n")
}
