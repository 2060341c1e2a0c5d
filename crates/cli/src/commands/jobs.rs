//! Listing and deleting the jobs of backfills.

use indicatif::HumanCount;
use rowsmith::{JobInfo, Result};

use super::Context;
use crate::args::Job;
use crate::output::{Grid, printable};

pub(super) async fn job(context: &Context, args: Job) -> Result<()> {
    let table = context.open(&args.named).await?;
    if let Some(name) = &args.delete {
        table.delete_job(name).await?;
        let words = format!("Deleted the job {}.", printable(name));
        return context.report(&words, &serde_json::json!({"name": name}));
    }
    let jobs = table.jobs().await?;
    if jobs.is_empty() {
        return context.report("There is no job.", &jobs);
    }
    let header = ["job", "columns", "finished rows", "saved rows"].map(str::to_owned);
    let rows = Vec::from_iter(jobs.iter().map(cells));
    let grid = Grid::fitting(&header, &rows);
    let mut lines = vec![grid.heading(&header)];
    lines.extend(rows.iter().map(|row| grid.line(row)));
    context.report(&lines.join("\n"), &jobs)
}

fn cells(job: &JobInfo) -> Vec<String> {
    vec![
        job.name.clone(),
        job.columns.join(", "),
        HumanCount(job.finished_rows).to_string(),
        HumanCount(job.saved_rows).to_string(),
    ]
}
