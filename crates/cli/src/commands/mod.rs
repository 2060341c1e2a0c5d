//! One function per verb.

mod catalog;
mod change;
mod clone;
mod define;
mod index;
mod inspect;
mod jobs;
mod layout;
mod maintain;
mod merge;
mod rescale;
mod scan;
mod versions;

use std::sync::Arc;

use clap::CommandFactory;
use rowsmith::{Options, Plan, Result, Rowsmith, Table};

use crate::args::{Captured, Cli, Named, Verb};
use crate::watch::Watch;

/// What the general flags amount to.
struct Context {
    /// Without `options`, which a verb that creates a table stores instead.
    session: Rowsmith,
    options: Options,
    watch: Arc<Watch>,
    json: bool,
    dry_run: bool,
}

impl Context {
    async fn open(&self, named: &Named) -> Result<Table> {
        let with = |session: Rowsmith, (key, value)| session.with_option(key, value);
        self.options.iter().fold(self.session.clone(), with).open(&named.table).await
    }

    async fn open_at(&self, named: &Named, captured: &Captured) -> Result<Table> {
        let table = self.open(named).await?;
        let Some(file) = &captured.plan else { return Ok(table) };
        let json = std::fs::read_to_string(file).map_err(|error| crate::output::failure(&error));
        table.with_plan(
            json.and_then(|json| Plan::from_json(&json))
                .map_err(|error| error.within(file.display()))?,
        )
    }

    /// Prints a verb's result, in words or as JSON.
    fn report(&self, words: &str, json: &impl serde::Serialize) -> Result<()> {
        self.watch.clear();
        match self.json {
            true => crate::output::print(
                &serde_json::to_string(json).map_err(rowsmith::Error::internal)?,
            ),
            false if self.dry_run => {
                crate::output::print(&format!("Dry run, which stores nothing. {words}"))?;
                self.watch.take_preview().iter().try_for_each(|line| crate::output::print(line))
            }
            false => crate::output::print(words),
        }
    }
}

/// Runs the verb of `cli`, which works on `table` if it takes one.
pub(crate) async fn dispatch(cli: Cli, table: Option<&str>, watch: &Arc<Watch>) -> Result<()> {
    let mut session = Rowsmith::new().with_progress(watch.clone()).with_dry_run(cli.dry_run);
    let mut options = Options::from_iter(cli.options);
    let mut connection =
        Options::from_iter(options.extract_if(.., |key, _| rowsmith::is_connection_option(key)));
    match cli.catalog {
        Some(uri) if uri.starts_with("http://") || uri.starts_with("https://") => {
            connection.extend([("metastore".into(), "rest".into()), ("uri".into(), uri)])
        }
        warehouse => connection.extend(warehouse.map(|warehouse| ("warehouse".into(), warehouse))),
    }
    session = session.with_catalog_options(rowsmith::configured_options(table, connection)?)?;
    if let Some(branch) = options.remove("branch").or(cli.branch) {
        session = session.with_branch(branch);
    }
    if let Some(executor) = cli.executor {
        session = session.with_option("rowsmith.executor", executor);
    }
    if let Some(message) = cli.message {
        session = session.with_option("rowsmith.message", message);
    }
    let context = Context {
        session,
        options,
        watch: Arc::clone(watch),
        json: cli.json,
        dry_run: cli.dry_run,
    };
    match cli.verb {
        Verb::Write(args) => change::write(&context, args).await,
        Verb::Update(args) => change::update(&context, args).await,
        Verb::Delete(args) => change::delete(&context, args).await,
        Verb::Upsert(args) => merge::upsert(&context, args).await,
        Verb::Merge(args) => merge::merge(&context, args).await,
        Verb::Backfill(args) => merge::backfill(&context, args).await,
        Verb::Job(args) => jobs::job(&context, args).await,
        Verb::Index(args) => index::index(&context, args).await,
        Verb::Search(args) => index::search(&context, args).await,
        Verb::Compact(args) => maintain::compact(&context, args).await,
        Verb::Rescale(args) => rescale::rescale(&context, args).await,
        Verb::Expire(args) => maintain::expire(&context, args).await,
        Verb::Clean(args) => maintain::clean(&context, args).await,
        Verb::Tag(args) => maintain::tag(&context, args).await,
        Verb::Consumer(args) => maintain::consumer(&context, args).await,
        Verb::Restore(args) => maintain::restore(&context, args).await,
        Verb::Diff(args) => versions::diff(&context, args).await,
        Verb::Revert(args) => versions::revert(&context, args).await,
        Verb::Branch(args) => versions::branch(&context, args).await,
        Verb::Publish(args) => versions::publish(&context, args).await,
        Verb::Purge(args) => versions::purge(&context, args).await,
        Verb::Plan(named) => {
            crate::output::print(&context.open(&named).await?.plan().await?.to_json()?)
        }
        Verb::Truncate(args) => change::truncate(&context, args).await,
        Verb::Scan(args) => scan::scan(&context, args).await,
        Verb::Count(args) => scan::count(&context, args).await,
        Verb::List(args) => catalog::list(&context, args).await,
        Verb::Drop(args) => catalog::drop(&context, args).await,
        Verb::Rename(args) => catalog::rename(&context, args).await,
        Verb::Completions(args) => {
            let mut script = Vec::new();
            clap_complete::generate(args.shell, &mut Cli::command(), "rowsmith", &mut script);
            crate::output::print(&String::from_utf8_lossy(&script))
        }
        Verb::Create(args) => define::create(&context, args).await,
        Verb::Clone(args) => clone::clone(&context, args).await,
        Verb::Alter(args) => define::alter(&context, args).await,
        Verb::Info(args) if args.partitions => layout::partitions(&context, &args.named).await,
        Verb::Info(args) if args.files => layout::files(&context, &args.named).await,
        Verb::Info(args) => inspect::info(&context, &args.named).await,
        Verb::History(args) => inspect::history(&context, args).await,
        Verb::Verify(named) => inspect::verify(&context, &named).await,
    }
}

/// `count` of `noun`, such as `1 row` or `1,200 rows`.
fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}
