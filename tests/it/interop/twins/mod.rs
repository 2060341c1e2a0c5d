//! Tables that Java wrote, with steps that it then took and what it read after each. Rowsmith takes
//! the same steps on a copy, and must read the same or refuse.
//!
//! The twins are not part of the project. `ROWSMITH_JAVA_TWINS` names their folder, and
//! `cargo xtask test` runs these tests when it is set and says so when it is not.

mod iceberg;
mod indexes;
mod rescaled;
mod steps;
mod values;

use std::path::PathBuf;

use rowsmith::{ErrorKind, SnapshotId};
use rowsmith_testkit::{files_below, on_executor, read};

use self::steps::Twin;
use super::java::copy_folder;

/// The twins of which a step is refused, each with words of the refusal. The results of the steps
/// before that one are checked.
const REFUSED: &[(&str, &str)] = &[];

#[test]
#[ignore = "needs ROWSMITH_JAVA_TWINS"]
fn twins_give_javas_results_on_the_chosen_executor() {
    run_all("auto");
}

#[test]
#[ignore = "needs ROWSMITH_JAVA_TWINS"]
fn twins_give_javas_results_on_the_fallback() {
    run_all("fallback");
}

#[test]
#[ignore = "needs ROWSMITH_JAVA_TWINS"]
fn an_expiry_leaves_the_changelog_files_that_java_leaves() {
    on_executor("auto", async |sandbox| {
        let case = folder().join("changelog_retention");
        Twin::copy(sandbox, &case).run().await.unwrap();
        let ours = sandbox.root.join("changelog_retention");
        let javas = sandbox.root.join("end");
        copy_folder(&case.join("end"), &javas);
        let start = files_below(case.join("start"));
        let kept = |table: &PathBuf| {
            let is_compared =
                |path: &String| start.contains(path) || path.starts_with("changelog/");
            Vec::from_iter(files_below(table).into_iter().filter(is_compared))
        };
        assert_eq!(kept(&ours), kept(&javas));
        for name in files_below(javas.join("changelog")) {
            let [our, java] = [&ours, &javas].map(|table| {
                let json = std::fs::read(table.join("changelog").join(&name)).unwrap();
                serde_json::from_slice::<serde_json::Value>(&json).unwrap()
            });
            assert_eq!(our, java);
        }

        let table = sandbox.session.open(javas.to_str().unwrap()).await.unwrap();
        assert_eq!(table.clean(std::time::Duration::ZERO).await.unwrap().files, 0);
        let changes = read(table.scan().after(SnapshotId(0))).await;
        assert_eq!(changes.as_array().unwrap().len(), 15);
    });
}

fn folder() -> PathBuf {
    std::env::var_os("ROWSMITH_JAVA_TWINS").unwrap().into()
}

fn run_all(executor: &str) {
    let folder = folder();
    let entries = std::fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap());
    let cases = entries.filter(|entry| entry.path().is_dir());
    let mut names = Vec::from_iter(cases.map(|entry| entry.file_name().into_string().unwrap()));
    names.sort();
    for (listed, _) in REFUSED {
        assert!(names.iter().any(|name| name == listed), "there is no twin `{listed}`");
    }

    let mut faults = Vec::new();
    on_executor(executor, async |sandbox| {
        for name in &names {
            let mut twin = Twin::copy(sandbox, &folder.join(name));
            let ending = twin.run().await;
            let listed = REFUSED.iter().find(|(listed, _)| listed == name).map(|(_, words)| words);
            match (ending, listed) {
                (Ok(()), None) => {}
                (Ok(()), Some(_)) => twin.faults.push("it is no longer refused".to_owned()),
                (Err(error), Some(words))
                    if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::InvalidInput)
                        && error.to_string().contains(words) => {}
                (Err(error), _) => twin.faults.push(format!("{:?}: {error}", error.kind())),
            }
            faults.extend(twin.faults.iter().map(|fault| format!("{name}: {fault}")));
        }
    });
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
